kind: chrf
description: F-score of the character runs shared with the reference, weighted toward recall.
tasks: [translation, text_generation]
