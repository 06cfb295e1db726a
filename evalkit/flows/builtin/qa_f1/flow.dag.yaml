description: Word overlap of short answers with the right ones, as F1, and the share that match in full. Needs no judge.
inputs:
  response:
    type: string
    description: The answer of the run being tested.
  reference:
    type: any
    description: The right answer, or a list of right answers.
outputs:
  f1:
    reference: ${f1.output}
nodes:
- name: f1
  type: metric
  metric: token_f1
  inputs:
    response: ${inputs.response}
    reference: ${inputs.reference}
- name: aggregate
  type: python
  source: {type: code, path: aggregate.py}
  inputs:
    scores: ${f1.output}
  aggregation: true
