kind: claims
description: The share of the reference's claims that the retrieved context supports.
tasks: [rag]
claims_in: reference
instruction: >-
  Each item is a sentence from the reference, a right answer. Decide whether the context holds the facts needed to
  state it. Read a bare name or number as the answer to the prompt. What you know from elsewhere does not count: the
  question is whether retrieval found these facts, not whether they are true.
inputs: [context, "prompt?", reference]
