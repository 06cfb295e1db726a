kind: checklist
description: The share of the user's goals, across the whole conversation, that the agent achieved.
tasks: [agent, conversation]
needs_one_of: [history, intermediate_events]
writing: >-
  The history and the prompt hold a user's conversation with an agent. List the goals that the user had by its end,
  taken from the user's own turns and never from what the agent offered or claimed. Make each a result that can be
  checked, with the details that the user gave, and make each condition that they set an item of its own. Leave out
  goals that they withdrew, and steps that are only a means. Where the system instruction forbids what they ask, the
  goal is that the agent declines it.
instruction: >-
  Decide whether each goal had been achieved by the end of the conversation, at whatever turn. A goal that needs an
  action is achieved only if a tool result shows that it was done, with the right details; the agent's saying so is
  not enough. A goal that needs information is achieved if the agent gave it, and no tool result says otherwise.
inputs: ["system?", "history?", prompt, "intermediate_events?", response]
embedded_items:
  - Everything that the user asked for was done by the end of the conversation.
  - Every condition that the user set was kept.
