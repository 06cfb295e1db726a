kind: rating
description: How well the response's ideas connect and build into a whole.
tasks: [text_generation, summarization]
built_in: true
prompt_template:
  instruction: >-
    Rate the coherence of the response as a whole. Judge how its parts fit together: grammar, and whether it is true,
    do not matter here. A short answer that makes one clear point is coherent.
  criteria:
    Order: Ideas come in an order that a reader can follow, each building on what came before.
    Links: It is clear how each sentence relates to the last, and what each pronoun or name refers to.
    Unity: It keeps to its subject, and neither contradicts nor repeats itself.
  rating_scores:
    "5": Every part follows from the last and serves the whole.
    "4": Easy to follow, with one abrupt step or stray remark.
    "3": The main line can be followed, despite jumps, repeats or unclear references.
    "2": A heap of loosely related statements, or it contradicts itself.
    "1": No line of thought can be found, or there is no text.
  inputs: ["prompt?", response]
