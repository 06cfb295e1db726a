kind: claims
description: Whether the context supports every claim in the response. It is grounding, all or nothing.
tasks: [rag, summarization, text_generation]
strict: true
instruction: >-
  Each item is a sentence from the response. Check it against the context, which is the only source. What you know
  from elsewhere does not count, even when it is true. Check names, numbers and dates one by one.
