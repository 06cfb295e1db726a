kind: rating
description: How well the latest response serves the user, given the conversation so far.
tasks: [conversation]
built_in: true
needs_one_of: [history]
prompt_template:
  instruction: >-
    Rate the response as the latest reply in this conversation. Earlier replies in the history are background: they
    earn it neither credit nor blame.
  criteria:
    Answers the latest turn: Does what the user now asks, correctly and in enough depth.
    Remembers: Uses what was said before, keeps earlier instructions that still hold, and does not contradict itself.
    Converses: Reads naturally, and moves the conversation on without repeating it.
  rating_scores:
    "5": Does all that was asked, correctly, and fits everything said before.
    "4": Serves the user, with one small slip or omission.
    "3": Partly serves them, or overlooks something that matters from an earlier turn.
    "2": Mostly wrong or unhelpful, or loses the thread.
    "1": Ignores the latest turn, or makes no sense in this conversation.
  inputs: ["system?", "history?", prompt, response]
