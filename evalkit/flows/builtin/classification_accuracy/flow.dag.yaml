description: Accuracy of predicted classes, with precision, recall and F1 for each class and a confusion matrix.
inputs:
  groundtruth:
    type: string
    description: The true class.
  prediction:
    type: string
    description: The class that the tested run chose.
outputs:
  correct:
    type: bool
    reference: ${grade.output.correct}
nodes:
- name: grade
  type: python
  source: {type: code, path: grade.py}
  inputs:
    groundtruth: ${inputs.groundtruth}
    prediction: ${inputs.prediction}
- name: calculate_accuracy
  type: python
  source: {type: code, path: calculate_accuracy.py}
  inputs:
    truths: ${grade.output.truth}
    predictions: ${grade.output.prediction}
  aggregation: true
