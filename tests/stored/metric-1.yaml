format: 1
kind: rating
name: simplicity
prompt_template:
  instruction: 아이가 읽기 쉬운지 평가하세요.
  criteria:
    Words: 'Everyday words: no {jargon}.'
    Length: Short.
  rating_scores:
    '3': Easy.
    '2': Hard in places.
    '1': Hard.
