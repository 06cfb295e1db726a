kind: token_f1
description: F1 of the words shared with a short reference answer, ignoring case, punctuation and articles.
tasks: [question_answering, rag]
