description: A starting point, with one node that scores a row and one that sums up the run.
inputs:
  groundtruth:
    type: string
    description: The right answer.
  prediction:
    type: string
    description: The answer of the run being tested.
outputs:
  result:
    reference: ${line_process.output}
nodes:
- name: line_process
  type: python
  source: {type: code, path: line_process.py}
  inputs:
    groundtruth: ${inputs.groundtruth}
    prediction: ${inputs.prediction}
- name: aggregate
  type: python
  source: {type: code, path: aggregate.py}
  inputs:
    results: ${line_process.output}
  aggregation: true
