kind: rouge
description: ROUGE of the rouge_type that you name; by default the same as rouge_l_sum.
tasks: [summarization, text_generation]
