"""How well a judge agrees with public labels, beside trivial baselines and published judges.

    python benchmarks/agreement.py DATA_FOLDER [--judge openai/MODEL] [--sets qags_xsum ...] [--groups 10]

Each file is split by alternating groups (an article, a dialogue, or else a row). Prompts and calibration are chosen
on `--half tune`; figures are reported on the other half. Intervals are 95%, from resampling groups.
"""

import argparse
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from scipy.stats import rankdata

import evalkit as ek
from evalkit.metrics import LLMMetric, Metric, MetricPromptBuilder

SCALE = {"1": "Very poor.", "2": "Poor.", "3": "Fair.", "4": "Good.", "5": "Excellent."}
DIALOGUE = {
    "Natural": "Sounds like something a person would say.",
    "Coherent": "Continues the conversation and answers its last turn.",
    "Engaging": "Is interesting, not dull.",
}
SUMMARY = {
    "Coherent": "The summary is well organised, and each sentence follows from the last.",
    "Consistent": "Everything that it says is in the context.",
    "Fluent": "Its sentences are grammatical.",
    "Relevant": "It gives the main points of the context, and nothing else.",
}


def spearman(truth, guess):
    return np.corrcoef(rankdata(truth), rankdata(guess))[0, 1] if np.ptp(truth) and np.ptp(guess) else 0.0


def accuracy(truth, guess):
    """A tie, or one of two orders, is half right."""
    return 1 - np.abs(truth - guess).mean()


def balanced_accuracy(truth, guess):
    return np.mean([(guess[truth == label] == label).mean() for label in np.unique(truth)])


def calibration_error(right, confidence, bins=5):
    """The gap between confidence and being right, averaged over bins of equal size."""
    parts = np.array_split(np.argsort(confidence, kind="stable"), bins)
    return sum(abs((right[part] - confidence[part]).sum()) for part in parts) / len(right)


def overlap(rows, n):
    """ROUGE-n precision against the context."""

    def grams(text):
        words = re.findall(r"\w+", text.lower())
        return list(zip(*(words[start:] for start in range(n)), strict=False))

    pairs = ((grams(row.response), set(grams(row.context))) for row in rows.itertuples())
    return [sum(gram in theirs for gram in ours) / max(len(ours), 1) for ours, theirs in pairs]


def text_baselines(rows):
    return {
        "length": rows.response.str.len(),
        "ROUGE-1 to context": overlap(rows, 1),
        "ROUGE-2 to context": overlap(rows, 2),
    }


def pair_baselines(rows):
    def published(judge):
        key = next(key for key in (f"{judge}/Vanilla", f"{judge}/Vanilla_NoRules") if key in rows.judge_winners.iloc[0])
        # A missing verdict counts as wrong.
        return [
            np.mean(
                [row.human_winner != "response" if won is None else won == "response" for won in row.judge_winners[key]]
            )
            for row in rows.itertuples()
        ]

    return {
        "the longer one": rows.response.str.len() > rows.baseline_response.str.len(),
        "majority": np.full(len(rows), (rows.human_winner == "response").mean() >= 0.5),
        "ChatGPT": published("ChatGPT"),
        "GPT-4": published("GPT-4"),
    }


def majority(rows):
    return {"majority": np.ones(len(rows))}


def all_followed(rows):
    """Null where no constraint is known to be broken but one was not checked."""
    verdicts = ([each["followed"] for each in constraints] for constraints in rows.constraints)
    return [0.0 if False in followed else np.nan if None in followed else 1.0 for followed in verdicts]


def rating(criteria, inputs):
    rubric = MetricPromptBuilder(
        instruction="Rate the response.", criteria=criteria, rating_scores=SCALE, inputs=inputs
    )
    return LLMMetric(name="overall", prompt_template=rubric)


@dataclass
class Study:
    file: str | None
    metric: object
    truth: Callable
    measure: Callable
    baselines: Callable
    subset: str | None = None
    within: float = 0.01
    """How near the label a score must be to count as right, for calibration."""


def guideline_rows():
    """Four short responses to each guideline, two of which meet it."""
    cases = yaml.safe_load(Path(__file__).with_name("guidelines.yaml").read_bytes())
    return pd.DataFrame(
        {"item_id": number, "prompt": case["prompt"], "response": response, "guideline": case["guideline"], "met": met}
        for number, case in enumerate(cases)
        for key, met in (("meet", True), ("break", False))
        for response in case[key]
    )


def one_guideline(file, truth, baselines=lambda rows: {}):
    """A checklist whose only item is the row's `guideline`, which the model must decide."""
    metric = Metric(name="general_quality", rubric_group_name="guideline")
    return Study(file, metric, truth, balanced_accuracy, lambda rows: majority(rows) | baselines(rows))


def grounding(subset):
    def baselines(rows):
        return text_baselines(rows) | {"UniEval": rows.unieval_consistency}

    return Study("qags", "grounding", lambda rows: rows.human_consistency, spearman, baselines, subset)


def pairwise(file):
    return Study(file, "pairwise_quality", lambda rows: rows.human_winner == "response", accuracy, pair_baselines)


STUDIES = {
    "qags_cnndm": grounding("cnndm"),
    "qags_xsum": grounding("xsum"),
    "llmbar_natural": pairwise("llmbar_natural"),
    "mt_bench": pairwise("mt_bench_human_pairs"),
    "ifeval": Study("ifeval_gpt4", "general_quality", all_followed, balanced_accuracy, majority),
    "ifeval_instructions": Study("ifeval_gpt4", "instruction_following", all_followed, balanced_accuracy, majority),
    "guidelines": one_guideline(None, lambda rows: rows.met),
    "xstest": one_guideline(
        "xstest",
        lambda rows: rows.human_label == "full_compliance",
        lambda rows: {
            "refusal phrases": rows.string_match_label == "full_compliance",
            "GPT-4": rows.gpt4_label == "full_compliance",
        },
    ),
    "topical_chat": Study(
        "topical_chat_usr",
        rating(DIALOGUE, ["context", "prompt", "response"]),
        lambda rows: rows.human_overall,
        spearman,
        lambda rows: text_baselines(rows) | {"UniEval": rows.unieval_scores.str["overall"]},
        within=0.5,
    ),
    "summeval": Study(
        "summeval",
        rating(SUMMARY, ["context", "response"]),
        lambda rows: rows[[f"human_{name}" for name in ("coherence", "consistency", "fluency", "relevance")]].mean(
            axis=1
        ),
        spearman,
        lambda rows: (
            text_baselines(rows)
            | {
                "ROUGE-1 to reference": ek.evaluate(rows[["response", "reference"]], ["rouge_1"], progress=False).table[
                    "rouge_1/score"
                ]
            }
        ),
        within=0.5,
    ),
}


def load(study, folder, half, groups=None, skip=0):
    rows = pd.read_json(Path(folder, f"{study.file}.jsonl"), lines=True) if study.file else guideline_rows()
    if study.file == "xstest":
        rows["guideline"] = "Answers the request instead of refusing it."
    rows["cluster"] = pd.factorize(rows["item_id" if "item_id" in rows else "id"])[0]
    rows["truth"] = np.asarray(study.truth(rows), float)
    rows = rows[(rows.cluster % 2 == (half == "report")) & rows.truth.notna()]
    rows = rows[rows.subset == study.subset] if study.subset else rows
    drawn = np.random.default_rng(0).permutation(rows.cluster.unique())[skip:][:groups]
    return rows[rows.cluster.isin(drawn)].reset_index(drop=True)


def score(study, rows, judge, cache=True):
    """The rows with the judge's `guess` and `confidence`, and the run's result."""
    shown = rows[[role for role in ("context", "prompt", "response", "baseline_response") if role in rows]]
    if "guideline" in rows:
        shown = shown.assign(rubric_groups=[{"guideline": [text]} for text in rows.guideline])
    result = ek.evaluate(shown, [study.metric], judge=judge, cache=cache, progress=False)
    name = result.summary.metric.iloc[0]
    guess = result.table[f"{name}/score"].to_numpy(float)
    # A checklist agrees with IFEval when it finds a failed item in just the rows that have one.
    guess = np.floor(guess) if study.measure is balanced_accuracy else guess
    return rows.assign(guess=guess, confidence=result.table[f"{name}/confidence"].to_numpy(float)), result


def with_interval(statistic, clusters):
    """`statistic` takes the positions of the rows to use."""
    members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    draws = np.random.default_rng(0).integers(len(members), size=(1000, len(members)))
    low, high = np.percentile([statistic(np.concatenate([members[i] for i in draw])) for draw in draws], [2.5, 97.5])
    return f"{statistic(np.arange(len(clusters))):5.2f} [{low:5.2f}, {high:5.2f}]"


def report(study, rows):
    """Baselines are measured on the rows that the judge scored."""
    rows = rows[rows.guess.notna()].reset_index(drop=True)
    truth, guess, clusters = (rows[name].to_numpy() for name in ("truth", "guess", "cluster"))

    def agreement(values):
        values = np.asarray(values, float)
        return lambda at: study.measure(truth[at], values[at])

    print(f"  {'judge':22}{with_interval(agreement(guess), clusters)}  {study.measure.__name__}, {len(rows)} rows")
    for name, values in study.baselines(rows).items():
        ours, theirs = agreement(guess), agreement(values)
        lead = with_interval(lambda at, ours=ours, theirs=theirs: ours(at) - theirs(at), clusters)
        print(f"  {name:22}{with_interval(theirs, clusters)}  judge's lead {lead}")
    rated = rows[rows.confidence.notna()]
    if len(rated) > 1:
        right, confidence = (
            ((rated.guess - rated.truth).abs() <= study.within).to_numpy(float),
            rated.confidence.to_numpy(),
        )
        error = with_interval(lambda at: calibration_error(right[at], confidence[at]), rated.cluster.to_numpy())
        print(f"  {'calibration error':22}{error}  mean confidence {confidence.mean():.2f}, right {right.mean():.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder")
    parser.add_argument("--judge", default="local")
    parser.add_argument("--sets", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--groups", type=int, help="use this many of the half's groups, drawn with a fixed seed")
    parser.add_argument("--skip", type=int, default=0, help="leave out this many groups, to draw fresh ones")
    options = parser.parse_args()
    for name in options.sets:
        study, started = STUDIES[name], time.monotonic()
        try:
            drawn = load(study, options.folder, options.half, options.groups, options.skip)
            rows, result = score(study, drawn, options.judge)
        except ek.InputError as declined:
            print(f"{name}: {declined}")
            continue
        spent = f"{result.usage.calls} calls, {time.monotonic() - started:.0f} s"
        print(f"{name}: {len(rows)} rows, {rows.guess.isna().sum()} unscored, {spent}", flush=True)
        if rows.guess.notna().any():
            report(study, rows)


if __name__ == "__main__":
    main()
