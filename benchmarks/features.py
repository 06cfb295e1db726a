"""Every feature that `everything.py` times. Each takes a `Bench`, prepares, and returns the work to be timed."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from corpus import pairs

import evalkit as ek
from evalkit.metrics import Metric

FEATURES = {}
BUNDLE = "text_generation_similarity"
JUDGED_ROWS = 10_000


@dataclass
class Bench:
    folder: str
    rows: int
    scratch: Path

    def news(self):
        """Summaries of about 600 characters a pair, with ten rows to each prompt."""
        number = np.arange(self.rows)
        prompts = pd.Series(number // 10).astype("str").radd("Summarise article ")
        return pairs(self.folder, "summeval", self.rows).assign(prompt=prompts, topic=number % 20)

    def cycled(self, **columns):
        """Short columns, repeated to length."""
        table = pd.DataFrame(columns)
        return table.take(np.arange(self.rows) % len(table)).reset_index(drop=True)

    def result(self, metrics=("exact_match", "rouge_1"), candidates=1):
        table = self.news()
        if candidates > 1:
            table["candidate"] = np.arange(self.rows) % candidates
        return ek.evaluate(table, metrics, progress=False)

    def judged(self):
        return ek.evaluate(self.news(), "fluency", **JUDGING)


JUDGING = {"progress": False, "cache": False, "max_calls": None}


def feature(name, most=None):
    return lambda prepare: FEATURES.setdefault(name, (prepare, most))


def summarised(table, metrics, evaluate=ek.evaluate, **options):
    summary = evaluate(table, metrics, **JUDGING | options).summary
    assert not summary["failed"].any(), summary


def metric(name, metrics, table=Bench.news, most=None):
    feature(name, most)(lambda bench: partial(summarised, table(bench), metrics))


# Metrics, through ek.evaluate


def tool_calls(bench):
    calls = [[{"name": "book", "arguments": {"city": city, "nights": 2}}] for city in ("Lima", "Oslo", "Pune")]
    return bench.cycled(tool_calls=calls, reference_tool_calls=[calls[0]] * 3)


def orders(bench):
    return bench.cycled(response=[json.dumps({"total": n}) for n in range(997)], reference=[str(n) for n in range(997)])


def with_sources(bench):
    return bench.news().assign(context=lambda rows: rows["reference"], baseline_response=lambda rows: rows["reference"])


def words(row):
    return len(row["response"].split())


async def words_later(row):
    return words(row)


metric("text_generation_similarity", BUNDLE)
metric("ROUGE-1, 2 and L", ["rouge_1", "rouge_2", "rouge_l"])
for name in ("exact_match", "bleu", "chrf", "token_f1"):
    metric(name, name)
metric("meteor", "meteor")
metric("contains", Metric(name="contains", text="police"))
metric("regex", Metric(name="regex", pattern=r"\b(?:19|20)\d\d\b"))
metric("numeric_match", "numeric_match", orders)
metric("json_valid", "json_valid", orders)
metric("json_schema", Metric(name="json_schema", schema={"type": "object", "required": ["total"]}), orders)
metric("tool_parameter_kv_match", "tool_parameter_kv_match", tool_calls)
metric("trajectory_in_order_match", "trajectory_in_order_match", tool_calls)
metric("trials (pass@k)", "trials", lambda bench: bench.news().assign(passed=lambda rows: rows["topic"] % 3 > 0))
metric("custom_function", [words])
metric("custom_function, async", [words_later])
metric("Sandbox", Metric(name="words", remote_custom_function="def evaluate(row): return len(row)"), most=10_000)
metric("Judged: rating", "fluency", most=JUDGED_ROWS)
metric("Judged: pairwise", "pairwise_quality", with_sources, JUDGED_ROWS)
metric("Judged: checklist", "general_quality", most=JUDGED_ROWS)
metric("Judged: claims", "grounding", with_sources, JUDGED_ROWS)


@feature("Judged: rating, from the cache", JUDGED_ROWS)
def _(bench):
    (work := partial(summarised, bench.news(), "fluency", cache=bench.scratch))()
    return work


@feature("ek.estimate", JUDGED_ROWS)
def _(bench):
    return partial(ek.estimate, bench.news(), "fluency", **JUDGING)


@feature("ek.generate_rubrics", JUDGED_ROWS)
def _(bench):
    return partial(ek.generate_rubrics, bench.news(), "checks", "general_quality", **JUDGING)


@feature("ek.run_inference", JUDGED_ROWS)
def _(bench):
    return partial(ek.run_inference, bench.news()[["prompt"]], "openai/scripted", **JUDGING)


@feature("Flow: classification_accuracy")
def _(bench):
    table = bench.cycled(groundtruth=list("abcab"), prediction=list("abbac"))
    return lambda: ek.Flow.load("gallery:classification_accuracy").run(table, progress=False).metrics


# The other interfaces, on the same bundle


@feature("Client().evals.evaluate")
def _(bench):
    return partial(summarised, bench.news(), BUNDLE, ek.Client().evals.evaluate)


@feature("Workbench: open and run")
def _(bench):
    table = bench.news()
    return lambda: ek.Workbench(table, BUNDLE, workspace=bench.scratch, progress=False).run()


@feature("evalkit run, from Parquet")
def _(bench):
    bench.news().to_parquet(path := bench.scratch / "rows.parquet")
    command = [sys.executable, "-m", "evalkit", "run", path, "-m", BUNDLE, "--no-progress"]
    return partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


@feature("Dask, from Parquet")
def _(bench):
    import dask.dataframe as dd
    import distributed

    bench.news().to_parquet(path := bench.scratch / "rows.parquet", row_group_size=50_000)
    client = distributed.Client(threads_per_worker=1, dashboard_address="127.0.0.1:0", silence_logs=50)
    summarised(dd.from_pandas(pairs(bench.folder, "summeval", 100), npartitions=10), BUNDLE)  # Workers import.

    def work():
        with client:
            summarised(dd.read_parquet(path, split_row_groups=True), BUNDLE)

    return work


# Statistics


@feature("summary_by")
def _(bench):
    return partial(bench.result().summary_by, "topic")


@feature("Compare candidates")
def _(bench):
    result = bench.result("rouge_1", candidates=2)
    return lambda: result.compare("0", "1").summary


@feature("ek.compare")
def _(bench):
    before, after = bench.result("rouge_1"), bench.result("rouge_1")
    return lambda: ek.compare(before, after).summary


@feature("check, against a baseline")
def _(bench):
    before, after = bench.result("rouge_1"), bench.result("rouge_1")
    return partial(after.check, {"rouge_1": 0.1}, before)


@feature("ek.calibrate")
def _(bench):
    table = bench.news().assign(label=np.where(np.arange(bench.rows) % 3, np.nan, np.arange(bench.rows) % 2))
    result = ek.evaluate(table, Metric(name="contains", text="police"), progress=False)
    return lambda: ek.calibrate(result, "label").corrected


@feature("ek.audit_judge", 100)
def _(bench):
    return partial(ek.audit_judge, bench.news(), "fluency", **JUDGING)


# Files and pages


def reading(suffix, write):
    @feature(f"ek.read, {suffix}")
    def _(bench):
        write(bench.news(), path := bench.scratch / f"rows.{suffix}")
        return partial(ek.read, path)


reading("csv", partial(pd.DataFrame.to_csv, index=False))
reading("jsonl", partial(pd.DataFrame.to_json, orient="records", lines=True))
reading("parquet", pd.DataFrame.to_parquet)


@feature("Result.save")
def _(bench):
    return partial(bench.result().save, bench.scratch / "run.evalkit")


@feature("Result.load")
def _(bench):
    bench.result().save(path := bench.scratch / "run.evalkit")
    return partial(ek.Result.load, path)


@feature("Display, summary included")
def _(bench):
    result = bench.result(BUNDLE)
    return lambda: (result._repr_html_(), repr(result))


@feature("Display, judged", JUDGED_ROWS)
def _(bench):
    return bench.judged()._repr_html_


@feature("to_html")
def _(bench):
    return partial(bench.result().to_html, bench.scratch / "report.html")


@feature("Plots: summary and scores")
def _(bench):
    result = bench.result()
    return lambda: [figure.to_json() for figure in (result.plot.summary(), result.plot.scores("rouge_1"))]
