kind: rating
description: Whether the retrieved context holds what is needed to answer the prompt.
tasks: [rag]
built_in: true
prompt_template:
  instruction: >-
    The context was retrieved to help answer the prompt. Rate how far it does. Do not answer the prompt from your own
    knowledge, and do not ask whether the context is true.
  criteria:
    Bears on the question: It is about the very thing asked. Sharing words or a broad topic is not enough.
    Enough to answer: A careful reader could answer from it alone. Unrelated passages beside it do not lower the score.
  rating_scores:
    "1": It holds what is needed to answer the prompt.
    "0.5": It holds part of what is needed.
    "0": Nothing in it helps to answer.
  inputs: ["history?", prompt, context]
