kind: checklist
description: The share of a checklist, written for each prompt, that the response passes.
tasks: [text_generation, question_answering, summarization]
writing: >-
  List what a good response to this prompt must do. Cover every explicit request and constraint (content, format,
  length, tone, style), then the few things that the asker plainly expects without saying, correctness first. Each item
  tests one thing, is particular to this prompt, and can be answered yes or no by reading the response, with yes the
  good answer. Do not answer the prompt yourself, and do not demand what a good response could leave out. Most prompts
  need three to eight items.
embedded_items: ["{requests}", The response is a reasonable reply to the prompt.]
