kind: bleu
description: Precision of runs of up to four tokens against the reference, with a penalty for being shorter.
tasks: [translation, text_generation]
