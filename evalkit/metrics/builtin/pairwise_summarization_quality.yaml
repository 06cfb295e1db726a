kind: pairwise
description: Whether the response is a better summary of the context than the baseline's is.
tasks: [summarization]
built_in: true
prompt_template:
  instruction: >-
    Both responses are summaries of the context, written as the prompt instructs if there is one. Check each against
    the context, then decide which is better. The criteria are in order of importance. Neither the order of the
    responses nor greater length is a merit.
  criteria:
    Faithful: Says nothing that the context does not, and distorts nothing.
    As instructed: Keeps any length, focus, format or audience that the prompt sets.
    Complete: Has the main points, and prefers them to side details.
    Well made: Is brief, does not repeat itself, and reads well alone.
  inputs: ["prompt?", context, response]
