kind: rating
description: How closely the answer keeps to the question asked.
tasks: [question_answering, rag]
built_in: true
prompt_template:
  instruction: >-
    Rate how closely the response keeps to the question in the prompt. Whether it is right does not matter here: a
    wrong answer to this very question is relevant.
  criteria:
    Direct: It addresses the question that was asked, not a neighbouring one.
    Focused: Everything in it serves that question.
  rating_scores:
    "5": It addresses the question directly, and all of it is to the point.
    "4": It addresses the question, with a little that is beside the point.
    "3": It addresses only part of the question, or buries the answer in other matter.
    "2": It is on the subject, but evades the question or answers another.
    "1": It has nothing to do with the question, or is empty.
