kind: rouge
description: F1 of the longest sequence of words that the response and the reference have in the same order.
tasks: [summarization, text_generation]
rouge_type: rougeL
