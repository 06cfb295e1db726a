text_generation_similarity:
  description: How close the response is to a reference, word for word.
  metrics: [exact_match, bleu, rouge_1, rouge_2, rouge_l, rouge_l_sum]
