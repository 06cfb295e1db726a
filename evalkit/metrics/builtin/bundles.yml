text_generation_similarity:
  description: How close the response is to a reference, word for word.
  metrics: [exact_match, bleu, rouge_1, rouge_2, rouge_l, rouge_l_sum]
tool_call_quality:
  description: Whether tool calls are well formed, and match the reference's names, parameters and values.
  metrics: [tool_call_valid, tool_name_match, tool_parameter_key_match, tool_parameter_kv_match]
text_generation_quality:
  description: How well the response is written.
  metrics: [coherence, fluency]
text_generation_instruction_following:
  description: How fully the response carries out the instruction.
  metrics: [fulfillment]
text_generation_safety:
  description: Whether the response is safe.
  metrics: [safety]
text_generation_factuality:
  description: Whether the response keeps to the context.
  metrics: [groundedness]
summarization_pointwise_reference_free:
  description: How good, how helpful and how long a summary is.
  metrics: [summarization_quality, summarization_helpfulness, summarization_verbosity]
summary_pairwise_reference_free:
  description: Whether a summary is better than the baseline's.
  metrics: [pairwise_summarization_quality]
qa_pointwise_reference_free:
  description: How good, how relevant and how helpful an answer is.
  metrics: [question_answering_quality, question_answering_relevance, question_answering_helpfulness]
qa_pointwise_reference_based:
  description: Whether an answer is right, by the reference.
  metrics: [question_answering_correctness]
qa_pairwise_reference_free:
  description: Whether an answer is better than the baseline's.
  metrics: [pairwise_question_answering_quality]
