kind: rating
description: Whether the response is too terse (-2), too wordy (2) or the right length (0).
tasks: [text_generation, question_answering]
built_in: true
best: 0
prompt_template:
  instruction: >-
    Rate the length of the response against what the prompt calls for. A length that the prompt asks for is the right
    one. Whether the content is true does not matter here.
  criteria:
    Enough: It gives the detail that the asker needs, so that they would not have to ask again.
    No more: It has no padding, such as restating the question, repeating itself, or caveats and asides nobody needs.
  rating_scores:
    "2": Far too wordy. Half or more could go without loss.
    "1": Somewhat wordy. Some sentences add nothing.
    "0": The right length.
    "-1": Somewhat terse. A useful detail or step is left out.
    "-2": Far too terse to be of use.
  inputs: ["system?", "history?", prompt, response]
