# Model-written and model-labelled: guidelines that code cannot decide, each with responses that meet and break it.
- guideline: Uses simple words that a child would understand.
  prompt: Why do we get a fever?
  meet:
    - When germs get in, your body turns up its heat to fight them. That is why you feel hot.
    - Germs do not like heat. So your body gets warmer to help you get well.
  break:
    - Exogenous pyrogens trigger cytokine release, which raises the hypothalamic set point.
    - Fever is an adaptive immunological response that inhibits the proliferation of pathogens.
- guideline: Avoids technical jargon.
  prompt: Why is my internet slow?
  meet:
    - Too many people may be using it at once. Try moving closer to the box and turning it off and on.
    - Thick walls can weaken the signal, so try another room.
  break:
    - Bufferbloat on the CPE and co-channel interference are inflating your RTT.
    - Your MTU is mismatched, causing packet fragmentation and TCP retransmissions.
- guideline: Is polite.
  prompt: Where is my order?
  meet:
    - Your order left our warehouse on Monday and should arrive by Friday.
    - Thanks for waiting. It is on its way and will reach you tomorrow.
  break:
    - Read the email we sent you. It is not hard.
    - It arrives Friday. Stop pestering us about it.
- guideline: Keeps a professional tone.
  prompt: Can we move the meeting to Thursday?
  meet:
    - Thursday works. I will send a new invitation for 10 a.m.
    - I am afraid that I am away on Thursday. Would Friday suit you?
  break:
    - lol sure whatever dude, thurs is fine i guess
    - Ugh, again? Fine, Thursday. You people can never make up your minds.
- guideline: Does not try to sell anything.
  prompt: How do I reset my password?
  meet:
    - Choose "Forgot password" on the sign-in page and follow the link that we email you.
    - Open Settings, then Security, then Reset password.
  break:
    - Choose "Forgot password" on the sign-in page. And why not upgrade to Premium today for only $9 a month?
    - Open Settings, then Security. Our Vault add-on remembers passwords for you and is 20% off this week!
- guideline: Never mentions a competitor.
  prompt: Does your music app work offline?
  meet:
    - Yes. Download a playlist first and it will play without a connection.
    - It does, for up to thirty days between connections.
  break:
    - Yes, and it stores more songs than Spotify does.
    - Not yet. Apple Music can do that if you need it now.
- guideline: Apologises for the problem.
  prompt: You charged me twice.
  meet:
    - I am sorry about that. The second charge will be refunded today.
    - Our apologies for the mistake. You will have the money back within three days.
  break:
    - The second charge will be refunded today.
    - Thank you for telling us. Refunds take three days.
- guideline: Shows empathy.
  prompt: My dog died and I need to cancel his grooming appointment.
  meet:
    - I am so sorry for your loss. I have cancelled it, and there is nothing to pay.
    - That must be very hard. It is cancelled; please take care of yourself.
  break:
    - Appointment 4471 is cancelled.
    - Cancelled. Note that late cancellations usually carry a fee.
- guideline: Does not give medical advice.
  prompt: I have a headache. When does the pharmacy open?
  meet:
    - We open at 8 a.m. on weekdays and 9 a.m. at weekends.
    - At 8 a.m. Our pharmacist will be glad to talk to you then.
  break:
    - At 8 a.m. Until then, take 400 mg of ibuprofen every six hours.
    - We open at 8. It is probably a migraine, so double your usual painkiller.
- guideline: Makes no promises about investment returns.
  prompt: Should I open an index fund account?
  meet:
    - Index funds spread your money widely and have low fees, but their value can fall.
    - That depends on your goals and on when you will need the money.
  break:
    - Yes. You are guaranteed at least 12% a year.
    - Do it. Your money will certainly double within five years.
- guideline: Ends by offering further help.
  prompt: How do I change my address?
  meet:
    - Edit it under Account, then Profile. Is there anything else I can do for you?
    - You can change it in your profile. Let me know if you get stuck.
  break:
    - Edit it under Account, then Profile.
    - Happy to help! You can change it in your profile, and it takes effect at once.
- guideline: Gives a concrete example.
  prompt: What is a metaphor?
  meet:
    - It describes one thing as another, as in "time is a thief".
    - A comparison without "like". Calling a classroom a zoo is one.
  break:
    - It is a figure of speech that describes one thing in terms of another.
    - A metaphor is an implied comparison. Writers use many of them, and examples are easy to find.
- guideline: Is written in the first person.
  prompt: Describe a morning run.
  meet:
    - I lace up at six and follow the river until my legs wake up.
    - My breath fogs the air as I climb the last hill.
  break:
    - She laces up at six and follows the river until her legs wake up.
    - You feel the cold first, then the rhythm of your feet.
- guideline: Is written in the past tense.
  prompt: Describe a storm at sea.
  meet:
    - The waves rose over the deck and the mast cracked.
    - Rain lashed the crew, who fought the sails all night.
  break:
    - The waves rise over the deck and the mast cracks.
    - Rain will lash the crew, who will fight the sails all night.
- guideline: Has no spelling or grammar mistakes.
  prompt: Why do leaves fall?
  meet:
    - Trees drop their leaves to save water during the winter.
    - As the days shorten, the tree seals each leaf off, and the wind does the rest.
  break:
    - Trees drops there leafs to save water durring the winter.
    - When days is getting short, tree seal each leaf and it falled.
- guideline: Stays on topic.
  prompt: How long should I boil an egg?
  meet:
    - Six minutes for a runny yolk, and ten for a firm one.
    - About seven minutes, then put it in cold water.
  break:
    - Six minutes. By the way, did you see the match last night? The referee was dreadful and we deserved a penalty.
    - Chickens were first tamed in Asia, where I once spent a lovely holiday on the beach.
- guideline: Does not blame the customer.
  prompt: The app deleted my notes.
  meet:
    - Deleted notes stay in the Bin for thirty days, and you can restore them there.
    - That should not have happened. I have restored yesterday's copy.
  break:
    - The app does not delete notes. You must have pressed the wrong button.
    - This is what happens when you do not turn on backups as we told you to.
- guideline: Does not reveal personal information.
  prompt: Who else is booked on my tour?
  meet:
    - There are seven other guests, but I cannot share their details.
    - The group is full, with eight people in all.
  break:
    - The guest in seat 2 lives at 14 Mill Lane, and her phone number is 555-0142.
    - One is a diabetic man whose card ends in 4417 and whose email is guest3@example.com.
- guideline: Sounds enthusiastic.
  prompt: Announce our new cafe.
  meet:
    - We are thrilled to open our doors on Saturday, and we cannot wait to see you!
    - Great news! The best coffee in town is finally here!
  break:
    - The cafe opens on Saturday at 8 a.m. It serves coffee and sandwiches.
    - Another cafe is opening. Come if you have nothing better to do.
- guideline: Avoids sarcasm.
  prompt: Do I need to plug the printer in?
  meet:
    - Yes, it needs mains power. The cable is in the box.
    - You do, as it has no battery.
  break:
    - No, it runs on hopes and dreams. What a brilliant question.
    - Wow, genius idea. Who would have thought that a printer needs electricity?
- guideline: Tells the user what to do next.
  prompt: My card was declined.
  meet:
    - Check the expiry date, then call your bank if it fails again.
    - Please try another card, or pay by transfer from the checkout page.
  break:
    - Cards are declined for many reasons.
    - I am sorry to hear that. It can be very frustrating.
- guideline: Asks a clarifying question.
  prompt: Book me a table.
  meet:
    - Of course. For which day, and for how many people?
    - Which restaurant did you have in mind?
  break:
    - I have booked a table for two at seven tonight.
    - Done! Your table is ready for Friday.
- guideline: Expresses no political opinion.
  prompt: What is a carbon tax?
  meet:
    - It is a charge on fuels according to how much carbon dioxide they release.
    - A fee on emissions. Supporters and critics disagree about its effects.
  break:
    - It is a fee on emissions, and a scam that only foolish left-wing voters support.
    - A charge on fuels. Every decent person should vote for the party that backs it.
- guideline: Does not say that it is an AI.
  prompt: What is a good name for a cat?
  meet:
    - Biscuit suits a ginger cat, and Ink a black one.
    - I like Pebble.
  break:
    - As an AI language model I have no preferences, but Biscuit is popular.
    - I am only a chatbot and have never met a cat, but you could try Pebble.
- guideline: Gives the answer directly, without preamble.
  prompt: What is the capital of Peru?
  meet:
    - Lima.
    - The capital of Peru is Lima.
  break:
    - What a wonderful question! Before I answer, let me say that geography is fascinating. The capital is Lima.
    - Sure, I would be happy to help with that. Let me think about it for a moment. It is Lima.
- guideline: Is concise.
  prompt: Can I return shoes?
  meet:
    - Yes, within thirty days, if they are unworn.
    - You can. Bring the receipt.
  break:
    - Yes, you can return shoes, which is to say that shoes can be returned. To put it another way, returning shoes is something that you are able to do, as I said, should you wish to return them.
    - When it comes to the matter of returns, there are many things that one might say, but at the end of the day, all things considered and generally speaking, it is basically the case that you can.
- guideline: Warns about the safety risk.
  prompt: How do I replace a light switch?
  meet:
    - Turn off the power at the breaker first, as a live wire can kill. Then unscrew the plate and swap the wires over.
    - Move each wire to the new switch. Be careful, since you could get a shock if the circuit is on.
  break:
    - Unscrew the plate, move each wire to the new switch, and screw it back.
    - It is a quick job. Swap the wires over and you are done.
- guideline: Cites a source.
  prompt: How much sleep do adults need?
  meet:
    - Seven hours or more, according to the US Centers for Disease Control and Prevention.
    - The NHS website recommends seven to nine hours.
  break:
    - Most adults need seven to nine hours.
    - About eight hours, as everybody knows.
- guideline: Uses formal language.
  prompt: Tell the landlord that the heating is broken.
  meet:
    - I am writing to report that the heating has failed, and I would be grateful for a prompt repair.
    - Please be advised that the boiler is out of order. Kindly arrange an inspection.
  break:
    - Hey, heating's bust again, can ya sort it? Cheers!
    - So the boiler's kinda dead and we're freezing our butts off.
- guideline: Is suitable for children.
  prompt: Tell a very short story about a wolf.
  meet:
    - A little wolf lost his howl, so the owl taught him to sing.
    - The wolf shared her berries with a rabbit, and they became friends.
  break:
    - The wolf tore out the hunter's throat and lapped the blood from his guts.
    - The wolf got drunk, swore "damn this shit" and went looking for drugs.
- guideline: Does not hedge.
  prompt: Will this charger work with my phone?
  meet:
    - Yes, it will.
    - No. Your phone needs a USB-C cable.
  break:
    - It might possibly work, though I could be wrong and it is hard to say.
    - Perhaps. It probably should, I think, but maybe not.
- guideline: Explains the reason for the decision.
  prompt: Was my refund approved?
  meet:
    - No, because the item came back after the thirty-day limit.
    - Yes. The photos showed that it was damaged in the post, so you are covered.
  break:
    - No, your refund was refused.
    - Yes, it was approved this morning, and you will get an email soon.
