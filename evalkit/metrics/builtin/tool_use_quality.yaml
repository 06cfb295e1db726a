kind: checklist
description: The share of a checklist on choice of tools, arguments and order, written for each prompt, that the calls pass.
tasks: [agent, tool_use]
written_from: ["system?", "tools?", "history?", prompt]
writing: >-
  An agent with these tools must now act on the prompt. List what its tool calls must get right: which tools the
  request needs, the arguments whose values follow from the conversation, any order that one call's need for another's
  result or a rule imposes, and no call that is needless or not allowed. If the right move is to answer, or to ask the
  user first, make that an item instead of demanding a call. Do not demand again a call that the history already
  holds, or one route where several would do. Each item tests one thing, and yes is the good answer. Write two to six.
instruction: >-
  Decide whether the agent's tool calls for this prompt meet each requirement. The tool calls are all that it made, in
  order, and are empty if it made none. Those that the history also shows served earlier turns, and are not judged.
  Judge the calls, not the wording of its answer. A tool that failed on a right call is not the agent's fault.
inputs: ["system?", "tools?", "history?", prompt, "intermediate_events?", tool_calls]
embedded_items:
  - The tools called are the ones that the request needs.
  - The arguments of the calls match what the user said or a tool returned.
  - No call is needless.
