kind: checklist
description: The share of a checklist, your stored one or else one written for the prompt, that an agent's answer passes.
tasks: [agent]
prefers_stored: true
writing: >-
  An agent with tools will act on this prompt and then answer the user. List what its final answer must do to serve
  them: address each part of the request, state the outcome plainly, give the details that they need to go on, and
  keep the form that they asked for. You cannot know what the tools will return, so say what kind of fact the answer
  must give, never its value. Each item tests one thing and can be answered yes or no from the answer alone, with yes
  the good answer. Write two to six items.
instruction: Decide whether the response, an agent's final answer to the user, meets each requirement.
inputs: ["system?", "history?", prompt, response]
embedded_items:
  - "{requests}"
  - The response is a reasonable reply to the prompt.
