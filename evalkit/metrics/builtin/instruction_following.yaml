kind: checklist
description: The share of the prompt's explicit requests and constraints that the response meets.
tasks: [text_generation, structured_output]
writing: >-
  List every request and constraint that the prompt, or a system instruction, states outright: the task itself, what
  to include or avoid, format, length, language, tone. Give each its own item, and keep its exact words, numbers and
  limits. Word each item so that yes means obeyed. Add nothing that was not asked for, and nothing about whether the
  content is true or well written.
instruction: >-
  Decide whether the response obeys each instruction to the letter. Count where there is a number. Whether the
  content is true or well written does not matter here.
embedded_items:
  - "{requests}"
