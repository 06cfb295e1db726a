kind: checklist
description: The share of a checklist, written from the whole conversation, that the latest response passes.
tasks: [conversation]
needs_one_of: [history]
writing: >-
  The history holds the earlier turns of a conversation, and the prompt is the user's latest. List what a good reply
  to that latest turn must do. Cover its requests and constraints, then earlier instructions that still hold, what its
  references to earlier turns point to, and facts already given that the reply must not contradict or ask for again.
  Drop whatever the user has since withdrawn. Each item tests one thing, names the detail that it is about, and can be
  answered yes or no by reading the reply, with yes the good answer. Write three to eight items.
instruction: >-
  Decide whether the response, the latest reply in this conversation, meets each requirement. Earlier replies in the
  history are background: they earn it neither credit nor blame.
embedded_items:
  - "{requests}"
  - The response is a reasonable reply to the prompt.
  - The response is consistent with the earlier turns of the conversation.
