"""Small example tables. All are model-written for evalkit, with faults planted for you to find."""

import json
from importlib.resources import files

import pandas as pd

from evalkit.errors import InputError, did_you_mean


def example(name: str = "support") -> pd.DataFrame:
    """A bundled example. Text and labels are model-written, and some responses are wrong on purpose.

    - "support": a bicycle shop's replies to customers; several break the request's constraints.
    - "explanations": everyday things explained to a child; some are far too hard.
    - "two_models": two models' answers to the same prompts, in one long table.
    - "rag": answers drawn from passages, with a model-labelled `supported` column.
    - "agent": a booking agent's traces, with the tool calls that were expected.
    - "korean": Korean summaries with references.
    - "tickets": a classifier's predictions beside the true classes.

    >>> list(example("support"))
    ['topic', 'prompt', 'response']
    """
    found = {
        file.name.removesuffix(".jsonl"): file for file in files(__name__).iterdir() if file.name.endswith(".jsonl")
    }
    if name not in found:
        known = ", ".join(sorted(found))
        raise InputError(f"There is no example named {name!r}.{did_you_mean(name, found)} The examples are {known}.")
    return pd.DataFrame(map(json.loads, found[name].read_text("utf-8").splitlines()))
