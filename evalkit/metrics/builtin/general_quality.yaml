kind: checklist
description: The share of a checklist, written for each prompt, that the response passes.
tasks: [text_generation, question_answering, summarization]
writing: >-
  List what a good response to this prompt must do. Cover every explicit request and constraint (content, format,
  length, tone, style), then the few things that the asker plainly expects without saying. Each item tests one thing
  and can be answered yes or no by reading the response. Do not answer the prompt yourself.
