kind: exact_match
description: Whether the response is the reference, apart from outer whitespace.
tasks: [question_answering, text_generation]
