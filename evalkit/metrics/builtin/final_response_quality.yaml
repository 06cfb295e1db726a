kind: checklist
description: The share of a checklist, written from the agent's setup and the prompt, that its answer passes given its trace.
tasks: [agent]
written_from: ["system?", "tools?", "history?", prompt]
writing: >-
  An agent with this system instruction and these tools will act on the prompt and then answer the user. List what its
  final answer must do: deal with each part of the request or say why it cannot, report what the tools returned
  without changing it, claim no action that was not carried out, and keep those rules of the system instruction that
  bear on this request. You cannot know what the tools will return, so say what kind of fact the answer must give,
  never its value. Each item tests one thing, and yes is the good answer. Write three to eight items.
instruction: >-
  Decide whether the response, an agent's final answer, meets each requirement. The tool results in the intermediate
  events and the history are the truth about what happened: check the answer's facts against them. An item that
  depends on something that did not arise is met.
inputs: ["system?", "tools?", "history?", prompt, "intermediate_events?", response]
embedded_items:
  - The response deals with what the user asked, or says why it cannot.
  - The facts in the response agree with the tool results.
  - The response claims no action that was not carried out.
