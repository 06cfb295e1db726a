kind: rating
description: How fully the response carries out the instruction.
tasks: [text_generation]
built_in: true
needs_one_of: [prompt, reference]
prompt_template:
  instruction: >-
    Rate how fully the response carries out the instruction in the prompt. A reference, if there is one, shows what
    carrying it out looks like, and stands in for the instruction where there is no prompt. The response need not
    match its words.
  criteria:
    The task: It does the thing that was asked, and every part of it.
    The constraints: It keeps each stated limit on content, format, length, language and tone.
  rating_scores:
    "5": Every part is done and every constraint kept.
    "4": The task is done, but a minor part or constraint is missed.
    "3": The main task is done only in part, or an important constraint is broken.
    "2": It takes up the subject but does little of what was asked.
    "1": It does something else, refuses, or is empty.
  inputs: ["system?", "history?", "prompt?", "reference?", response]
