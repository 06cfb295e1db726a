kind: contains
description: Whether the response contains the reference, or the phrases given as text=.
tasks: [question_answering, text_generation]
