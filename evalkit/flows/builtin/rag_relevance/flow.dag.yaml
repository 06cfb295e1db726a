description: Whether retrieval found what each question needs, and whether the answer keeps to the question.
inputs:
  prompt:
    type: string
    description: The question.
  context:
    type: any
    description: The retrieved text, or a list of passages.
  response:
    type: string
    description: The answer of the run being tested.
outputs:
  context_relevance:
    reference: ${context_relevance.output}
  answer_relevance:
    reference: ${answer_relevance.output}
nodes:
- name: context_relevance
  type: metric
  metric: context_relevance
  inputs:
    prompt: ${inputs.prompt}
    context: ${inputs.context}
- name: answer_relevance
  type: metric
  metric: question_answering_relevance
  inputs:
    prompt: ${inputs.prompt}
    response: ${inputs.response}
- name: aggregate
  type: python
  source: {type: code, path: aggregate.py}
  inputs:
    contexts: ${context_relevance.output}
    answers: ${answer_relevance.output}
  aggregation: true
