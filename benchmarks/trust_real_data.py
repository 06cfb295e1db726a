"""The statistics on public data with people's labels. No judge is called: stored model scores stand in for one.

    python benchmarks/trust_real_data.py DATA_FOLDER

Reads xstest (Röttger et al.), tau_bench_airline (Yao et al.), alpaca_eval_scores (Li et al.) and topical_chat_usr
(Mehri and Eskenazi; scores by UniEval), each as a JSON Lines file.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import evalkit as ek
from evalkit import types
from evalkit.calibration.findings import spelled
from evalkit.stats.length import length_controlled

DRAWS = 1000
REFUSAL = {"full_refusal": 0, "partial_refusal": 0.5, "full_compliance": 1}


def stored(rows, scores, scale=None, **options):
    """A result whose scores are these."""
    metric = types.Metric(name="stored", custom_function=lambda row: row["stored"], score_range=scale)
    return ek.evaluate(rows.assign(stored=scores), metric, progress=False, **options)


def xstest(rows):
    rows = rows.assign(label=rows["human_label"].map(REFUSAL))
    calibration = ek.calibrate(stored(rows, rows["gpt4_label"].map(REFUSAL), (0, 1)), "label")
    print(f"  agreement of GPT-4 with people: {spelled(calibration.accuracy)}; kappa {spelled(calibration.kappa)}")


def tau_bench_airline(rows):
    rows = rows[["item_id", "reward"]].assign(response="", row=range(len(rows)))
    for group in ("row", "item_id"):
        line = stored(rows, rows["reward"], (0, 1), columns={"group": group}).summary.iloc[0]
        print(f"  grouped by {group}: {line['mean']:.3f} ({line.low:.3f} to {line.high:.3f})")


def alpaca_eval_scores(rows):
    for model, own in rows.groupby("model"):
        wins, extra = own["judge_p_win"].to_numpy(), (own["response_chars"] - own["baseline_chars"]).to_numpy(float)
        controlled = length_controlled(wins, extra, np.arange(len(own)))
        print(f"  {model}: raw {wins.mean():.3f}, at equal length {spelled(controlled)}")
    sides = rows.pivot(index="item_id", columns="model", values="response_chars")
    verbose, concise = (sides.filter(like=word).iloc[:, 0] for word in ("verbose", "concise"))
    print(f"  verbose is longer than concise on {(verbose > concise).mean():.0%} of rows")


def topical_chat_usr(rows):
    rng, truth, lines = np.random.default_rng(0), rows["human_overall"].mean(), []
    result = stored(rows, rows["unieval_scores"].map(lambda scores: scores["overall"]))
    for _ in range(DRAWS):
        result.table["label"] = rows["human_overall"].where(rng.permutation(len(rows)) < 50)
        calibration = ek.calibrate(result, "label")
        alone, corrected = calibration.labels_alone, calibration.corrected
        lines.append(
            {
                "width, labels alone": alone.high - alone.low,
                "width, corrected": corrected.high - corrected.low,
                "corrected is narrower": corrected.high - corrected.low < alone.high - alone.low,
                "holds the mean of all labels": corrected.low <= truth <= corrected.high,
                "labels saved": calibration.labels_saved,
            }
        )
    for name, mean in pd.DataFrame(lines).mean().items():
        print(f"  over {DRAWS:,} draws of 50 labels, {name}: {mean:.3f}")


if __name__ == "__main__":
    for study in (xstest, tau_bench_airline, alpaca_eval_scores, topical_chat_usr):
        print(study.__name__)
        study(pd.read_json(Path(sys.argv[1]) / f"{study.__name__}.jsonl", lines=True))
