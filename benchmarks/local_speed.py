"""The embedded judge's speed beside a plain `transformers` loop over the same models and questions.

    python benchmarks/local_speed.py DATA_FOLDER [--sets qags_xsum ...] [--groups 4] [--model HUB_ID]

Needs the `local-torch` extra. The plain loop reads each prompt whole, one at a time, in float32. Loading is not timed.
"""

import argparse
import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import torch
from agreement import STUDIES, load, score, with_interval
from transformers import AutoModelForCausalLM

from evalkit.judges import Local
from evalkit.judges.local import models, pytorch
from evalkit.judges.local.judge import _logits
from evalkit.judges.local.measured import CHAT, ENTAILMENT, Model


def plain_chat(repository):
    network = AutoModelForCausalLM.from_pretrained(repository.fetch()[0], dtype=torch.float32)

    @torch.inference_mode()
    def next_logits(prompts):
        return np.stack([network(torch.tensor([ids]), logits_to_keep=1).logits[0, -1] for ids in prompts])

    return replace(models.chat_model(repository), next_logits=next_logits)


def plain_entailment(repository):
    return replace(
        models.entailment_model(repository), classify=pytorch.Classifier(repository.fetch()[0], None).classify
    )


def timed(study, rows, judge):
    _logits.cache_clear()  # Or the second run would reuse the first one's readings.
    wall, cpu = time.monotonic(), time.process_time()
    scored, _ = score(study, rows, judge, cache=False)
    return scored, time.monotonic() - wall, time.process_time() - cpu


def agreement(study, rows):
    rows = rows[rows.guess.notna()]
    truth, guess = rows.truth.to_numpy(), rows.guess.to_numpy()
    return with_interval(lambda at: study.measure(truth[at], guess[at]), rows.cluster.to_numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--sets", nargs="+", choices=STUDIES, default=["qags_cnndm", "llmbar_natural", "ifeval"])
    parser.add_argument("--groups", type=int, default=4)
    parser.add_argument("--model", default=CHAT.repository.name, help="the chat model; claims use the default")
    options = parser.parse_args()
    judge = Local(f"{options.model}+{ENTAILMENT.repository.name}")
    chat = Model.named(options.model).repository
    for name in options.sets:
        study = STUDIES[name]
        rows = load(study, options.folder, "report", options.groups)
        claims = study.metric == "grounding"
        loader, plain = (
            ("entailment_model", plain_entailment(ENTAILMENT.repository))
            if claims
            else ("chat_model", plain_chat(chat))
        )
        ours, wall, cpu = timed(study, rows, judge)
        with patch.object(models, loader, return_value=plain):
            theirs, plain_wall, plain_cpu = timed(study, rows, judge)
        del plain
        print(
            f"{name}: {len(rows)} rows. evalkit {wall:.0f} s ({cpu:.0f} s of CPU), plain {plain_wall:.0f} s "
            f"({plain_cpu:.0f} s): {plain_wall / wall:.1f}x ({plain_cpu / cpu:.1f}x). "
            f"Same score on {np.isclose(ours.guess, theirs.guess, equal_nan=True).sum()}; "
            f"confidence differs by at most {(ours.confidence - theirs.confidence).abs().max():.3f}. "
            f"Agreement with the labels: {agreement(study, ours)} against {agreement(study, theirs)}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
