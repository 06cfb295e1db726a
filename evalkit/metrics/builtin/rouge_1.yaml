kind: rouge
description: F1 of the words shared with the reference.
tasks: [summarization, text_generation]
rouge_type: rouge1
