kind: rating
description: How well the summary could stand in for the original.
tasks: [summarization]
built_in: true
prompt_template:
  instruction: >-
    The response is a summary of the context. Rate how well it would serve someone who reads it instead of the
    context, for the purpose that the prompt gives if there is one. Style and length do not matter here.
  criteria:
    Main points: The reader learns what happened or what is argued, and what follows from it.
    Key details: The names, numbers and conditions needed to use those points are there, and right.
    Stands alone: It can be understood without the context.
  rating_scores:
    "5": The reader would not need the original.
    "4": They would miss only a lesser detail.
    "3": They would get the gist, but need the original for a main point.
    "2": They would learn little beyond the subject, or be misled on a main point.
    "1": They would learn nothing, or the wrong thing.
  inputs: ["prompt?", context, response]
