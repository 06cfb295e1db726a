kind: numeric
description: Whether the last number in the response is the reference's.
tasks: [question_answering]
