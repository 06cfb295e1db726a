kind: rating
description: "How good the summary is overall: faithful, complete in what matters, brief, and as instructed."
tasks: [summarization]
built_in: true
prompt_template:
  instruction: >-
    The response is a summary of the context, written as the prompt instructs if there is one. Rate it overall. The
    criteria are in order of importance.
  criteria:
    Faithful: It says nothing that the context does not, and distorts nothing.
    As instructed: It keeps any length, focus, format or audience that the prompt sets.
    Complete: It has the main points, and prefers them to side details.
    Well made: It is much shorter than the context, does not repeat itself, and reads well alone.
  rating_scores:
    "5": Faithful, as instructed, complete and well made.
    "4": Faithful and as instructed, but it misses a lesser point or is a little wordy or rough.
    "3": It misses a main point, gets a small detail wrong, or only partly follows the instruction.
    "2": It invents or distorts something that matters, or misses most of the main points.
    "1": It misrepresents the context, or is no summary of it.
  inputs: ["prompt?", context, response]
