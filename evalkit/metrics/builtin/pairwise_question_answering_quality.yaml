kind: pairwise
description: Whether the response answers the question better than the baseline's does.
tasks: [question_answering, rag]
built_in: true
prompt_template:
  instruction: >-
    Both responses answer the question in the prompt. Where there is a context, it is the source of truth. Check each
    answer on its own, then decide which is better. The criteria are in order of importance. Neither the order of the
    responses nor their length is a merit.
  criteria:
    Right: Is correct, and claims nothing that the context, if there is one, does not support.
    Complete: Answers every part of the question, with the details that the asker needs.
    Clear: Keeps to the question, and makes the answer easy to find.
