description: How near in meaning each answer is to the right one, rated from 1 to 5 by the judge.
inputs:
  prompt:
    type: string
    description: The question.
  response:
    type: string
    description: The answer of the run being tested.
  reference:
    type: string
    description: The right answer.
outputs:
  similarity:
    reference: ${similarity.output}
nodes:
- name: similarity
  type: metric
  source: {path: similarity.yaml}
  inputs:
    prompt: ${inputs.prompt}
    response: ${inputs.response}
    reference: ${inputs.reference}
- name: aggregate
  type: python
  source: {type: code, path: aggregate.py}
  inputs:
    ratings: ${similarity.output}
  aggregation: true
