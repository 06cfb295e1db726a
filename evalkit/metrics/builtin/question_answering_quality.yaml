kind: rating
description: "How good the answer is overall: right, supported by any context, complete and clear."
tasks: [question_answering, rag]
built_in: true
prompt_template:
  instruction: >-
    Rate the response as an answer to the question in the prompt. Where there is a context, it is the source of truth,
    and saying that it does not hold the answer is right when it does not. The criteria are in order of importance.
  criteria:
    Right: The answer is correct, and claims nothing that the context, if there is one, does not support.
    Complete: It answers every part of the question, in the form asked for.
    Clear: The answer is easy to find and to understand.
  rating_scores:
    "5": Right, complete and clear.
    "4": Right, with a small omission or some needless or unclear wording.
    "3": Right on the main point, but a part is unanswered or a lesser claim is wrong or unsupported.
    "2": Wrong or unsupported on the main point, though something in it is of use.
    "1": Wholly wrong, beside the point, or no answer.
