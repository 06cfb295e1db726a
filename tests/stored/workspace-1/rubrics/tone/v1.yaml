format: 1
kind: rating
name: tone
prompt_template:
  criteria:
    Tone: Is warm.
  rating_scores:
    '0': Cold.
    '1': Warm.
