kind: rouge
description: F1 of the six-word runs shared with the reference.
tasks: [summarization, text_generation]
rouge_type: rouge6
