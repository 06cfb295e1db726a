kind: meteor
description: Words and word stems shared with the reference, with a penalty for a different order.
tasks: [translation, text_generation]
