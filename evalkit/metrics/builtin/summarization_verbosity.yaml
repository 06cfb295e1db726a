kind: rating
description: Whether the summary is too terse (-2), too wordy (2) or the right length (0).
tasks: [summarization]
built_in: true
best: 0
prompt_template:
  instruction: >-
    The response is a summary of the context. Rate its length against what the main points need. A length that the
    prompt asks for is the right one. Whether it is accurate does not matter here.
  criteria:
    Enough: It has room for the main points.
    No more: It leaves out side details, repetition, and remarks about the summary itself.
  rating_scores:
    "2": Far too wordy. Half or more could go, or it is hardly shorter than the context.
    "1": Somewhat wordy. Some phrases or details could go.
    "0": The right length.
    "-1": Somewhat terse. A main point is squeezed out.
    "-2": Far too terse to convey the context.
  inputs: ["prompt?", context, response]
