description: The share of each answer's claims that the retrieved context supports, checked sentence by sentence.
inputs:
  context:
    type: any
    description: The retrieved text, or a list of passages.
  response:
    type: string
    description: The answer of the run being tested.
outputs:
  groundedness:
    reference: ${groundedness.output}
nodes:
- name: groundedness
  type: metric
  metric: grounding
  inputs:
    context: ${inputs.context}
    response: ${inputs.response}
- name: aggregate
  type: python
  source: {type: code, path: aggregate.py}
  inputs:
    shares: ${groundedness.output}
  aggregation: true
