kind: pairwise
description: Whether the response serves the prompt better than the baseline's does.
tasks: [text_generation, question_answering, summarization]
built_in: true
prompt_template:
  instruction: >-
    Decide which response serves the prompt better. The criteria are in order of importance. Neither the order of
    the responses nor their length is a merit.
  criteria:
    Does what was asked: Carries out exactly the request and keeps its constraints, adding nothing unasked.
    Correct: Has no errors of fact or reasoning.
    Useful: Gives the asker what they need, clearly.
