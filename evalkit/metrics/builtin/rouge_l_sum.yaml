kind: rouge
description: ROUGE-L taken line by line, so that moving a whole line costs nothing.
tasks: [summarization, text_generation]
rouge_type: rougeLsum
