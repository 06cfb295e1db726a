kind: rating
description: Whether the answer is right, by the reference.
tasks: [question_answering, rag]
built_in: true
prompt_template:
  instruction: >-
    Decide whether the response answers the question in the prompt correctly. The reference is the right answer, even
    if you would have answered otherwise. Use any context only to understand the question and the two answers.
  criteria:
    Agrees: >-
      It has everything in the reference that the question asks for. Wording, order, equivalent units and sensible
      rounding do not matter.
    Commits: It neither contradicts the reference nor hedges between the right answer and a wrong one.
  rating_scores:
    "1": Correct.
    "0": Wrong, incomplete, or no answer.
  inputs: ["history?", "context?", prompt, reference, response]
