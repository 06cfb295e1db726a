kind: checklist
description: The share of a checklist on grammar, flow and wording, written for each prompt, that the response passes.
tasks: [text_generation, summarization, translation]
writing: >-
  List what the writing of a response to this prompt must achieve, as language: correct grammar and spelling, natural
  wording, sentences that follow from one another, no needless repetition, and a structure and register that suit this
  kind of text and its reader. Fit each item to the kind of text asked for, since a poem, a report and a one-line
  answer are held to different standards. Each item tests one thing, and yes is the good answer. Leave out whether the
  content is true or complete. Write three to six items.
instruction: >-
  Decide whether the writing of the response meets each requirement. Judge the language only: wrong facts that are
  well written pass.
inputs: ["system?", "history?", prompt, response]
embedded_items:
  - The response has correct grammar and spelling.
  - The response is worded naturally.
  - The response puts its points in a clear order, without repeating itself.
