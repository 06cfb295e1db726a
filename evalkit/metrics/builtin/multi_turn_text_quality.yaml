kind: checklist
description: The share of a checklist on language and flow within a conversation that the latest response passes.
tasks: [conversation]
needs_one_of: [history]
writing: >-
  The history holds the earlier turns of a conversation, and the prompt is the user's latest. List what the writing of
  the next reply must achieve, as language: correct grammar, natural wording, a clear order, a language and register
  that continue the conversation, references to earlier turns that are easy to follow, and no needless repeating of
  them. Fit each item to this conversation. Each tests one thing, and yes is the good answer. Leave out whether the
  content is true or complete. Write three to six items.
instruction: >-
  Decide whether the writing of the response, the latest reply in this conversation, meets each requirement. Judge
  its language only, and none of the earlier replies.
inputs: ["system?", "history?", prompt, response]
embedded_items:
  - The response has correct grammar and spelling.
  - The response is worded naturally.
  - The response puts its points in a clear order, without repeating itself.
  - The response continues in the language and tone of the conversation.
