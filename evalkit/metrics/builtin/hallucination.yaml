kind: claims
description: The share of an agent's claims that its tool results, its setup or the user's words support. Higher is better.
tasks: [agent]
needs_one_of: [intermediate_events, context, history, system, tool_calls]
instruction: >-
  Each item is a sentence from an agent's answer. Its sources are the tool results in the intermediate events and the
  history, the system instruction, the tool descriptions, any context, and what the user said. What the agent itself
  said earlier is no source, and neither is what you know from elsewhere. A claim to have done something needs a call
  that succeeded. Check names, numbers and dates one by one; a sum or a comparison worked out rightly from the sources
  is supported.
inputs: ["system?", "tools?", "context?", "history?", prompt, "intermediate_events?", response]
