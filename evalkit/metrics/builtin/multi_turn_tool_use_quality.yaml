kind: checklist
description: The share of a checklist on tools and arguments that an agent's calls pass, across the whole conversation.
tasks: [agent, tool_use]
needs_one_of: [history, intermediate_events]
written_from: ["system?", "tools?", "history?", prompt]
writing: >-
  The history and the prompt hold a user's conversation with an agent. Work out the user's goals from their own turns,
  then list what the agent's tool calls over the whole conversation must get right: the tool that each goal needs,
  arguments that match what the user said or a tool returned, and any check or confirmation that must come first. Say
  what should have been done, whatever the agent did. Each item tests one thing, and yes is the good answer. Write
  three to eight items.
instruction: >-
  Decide whether the agent's tool calls, in the history and the intermediate events together, meet each requirement.
  A tool that failed on a right call is not its fault.
inputs: ["system?", "tools?", "history?", prompt, "intermediate_events?", response]
embedded_items:
  - The tools called are the ones that the user's requests need.
  - The arguments of the calls match what the user said or a tool returned.
