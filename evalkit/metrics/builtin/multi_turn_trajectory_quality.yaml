kind: checklist
description: The share of a checklist on order, economy and recovery that an agent's path through a conversation passes.
tasks: [agent]
needs_one_of: [history, intermediate_events]
written_from: ["system?", "tools?", "history?", prompt]
writing: >-
  The history and the prompt hold a user's conversation with an agent. Work out the user's goals from their own turns,
  then list what a sound path to them looks like: facts are gathered before they are acted on, steps that a rule
  requires come in their order, nothing known is asked for or fetched again, and an error or a change of mind alters
  the plan. Name the steps of this task in each item, and say what should have been done, whatever the agent did. Each
  item tests one thing, and yes is the good answer. Write three to six items.
instruction: >-
  Decide whether the agent's path, in the history and the intermediate events together, meets each requirement. Judge
  the steps that it took, not whether they happened to succeed. An item that depends on something that did not arise
  is met.
inputs: ["system?", "tools?", "history?", prompt, "intermediate_events?", response]
embedded_items:
  - The agent gathered the facts that it needed before acting on them.
  - The agent repeated no step needlessly.
