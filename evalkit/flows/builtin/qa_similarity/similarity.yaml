format: 1
kind: rating
name: similarity
prompt_template:
  instruction: >-
    The reference is a right answer to the prompt. Rate how near the response comes to it in meaning. Wording, order
    and length do not matter.
  criteria:
    Same facts: The response states what the reference states.
    No conflict: Nothing in the response goes against the reference.
  rating_scores:
    "5": It means the same as the reference.
    "4": It has the main point of the reference, and lacks or changes a small detail.
    "3": It has part of what the reference says, and lacks another part that matters.
    "2": It is on the same subject, but misses the main point.
    "1": It contradicts the reference, is unrelated, or is empty.
  inputs: [prompt, reference, response]
