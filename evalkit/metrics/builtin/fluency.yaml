kind: rating
description: How well the response commands its language, sentence by sentence.
tasks: [text_generation, summarization, translation]
built_in: true
prompt_template:
  instruction: >-
    Rate the fluency of the response, as an educated native reader of its language would. Judge the sentences only:
    whether they are true, relevant or well ordered does not matter here. A short answer, a list or code is no fault.
  criteria:
    Grammar: Sentences are complete and well formed, with right spelling and punctuation.
    Wording: Words are used as a native writer would use them.
    Ease: Each sentence can be understood at first reading.
  rating_scores:
    "5": No errors, and it reads naturally throughout.
    "4": A slip or an awkward phrase that does not slow the reader.
    "3": Several errors or awkward phrases, though the meaning stays clear.
    "2": Errors so frequent that some sentences must be puzzled out.
    "1": Mostly garbled, or there is no text.
  inputs: ["prompt?", response]
