kind: rating
description: Whether the answer gives the details that the asker needs.
tasks: [question_answering, rag]
built_in: true
prompt_template:
  instruction: >-
    Rate how much the response helps the person who asked the question in the prompt. Where there is a context, it
    shows what could have been told. Length is no merit, and a wrong detail is no help.
  criteria:
    Key details: It gives the specifics that the asker needs, with any condition or exception that changes the answer.
    Usable: They could act on it, or understand the matter, without asking again.
  rating_scores:
    "5": The asker has all that they need.
    "4": They have the answer, though one more detail would have helped.
    "3": They have part of what they need, and must ask again.
    "2": It is too vague or too flawed to act on.
    "1": It gives no help, or misleads.
