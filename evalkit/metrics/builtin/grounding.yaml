kind: claims
description: The share of the response's claims that the context supports.
tasks: [rag, summarization, question_answering]
instruction: >-
  Each item is a sentence from the response. Check it against the context, which is the only source. What you know
  from elsewhere does not count, even when it is true. Check names, numbers and dates one by one.
