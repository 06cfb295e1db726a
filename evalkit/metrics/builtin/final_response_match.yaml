kind: rating
description: Whether the response gives the same answer as the reference, in any words.
tasks: [agent, question_answering]
built_in: true
prompt_template:
  instruction: >-
    Decide whether the response gives the same answer to the prompt as the reference does. Take the reference as
    right, even if you would have answered otherwise.
  criteria:
    Same substance: >-
      Every fact, number, name and decision in the reference that the prompt asks for is in the response. Wording,
      order, format, equivalent units and sensible rounding do not matter.
    No conflict: >-
      Further detail is fine, unless it contradicts the reference or hedges between the right answer and a wrong one.
  rating_scores:
    "1": The response gives the reference's answer.
    "0": It gives another answer, only part of it, or none.
  inputs: ["history?", prompt, reference, response]
