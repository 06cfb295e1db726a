"""One rating over synthetic rows with one tool, in that tool's own environment. See hosted_judges.py.

Each driver does its imports and returns a function from the rows and the job to a score per row.
"""

import asyncio
import json
import random
import sys
import time
from pathlib import Path

import pandas as pd

MODEL = "gpt-4o-mini"
TASK = "Rate the answer's correctness against the reference."
SCALE = {"1": "Wrong.", "2": "More wrong than right.", "3": "Half right.", "4": "Nearly right.", "5": "Right."}
WORDS = ["harbour", "signal", "the", "of", "a", "window", "budget", "turns", "slowly", "and", "north", "letter", "is"]


def make_rows(count, edit):
    draw = random.Random(1)

    def words(number):
        return " ".join(draw.choices(WORDS, k=number))

    rows = pd.DataFrame(
        [(f"Question {n}: {words(15)}?", words(60), words(40)) for n in range(count)],
        columns=["prompt", "response", "reference"],
    )
    if edit:
        rows.loc[count // 2, "response"] += " Edited."
    return rows


def evalkit():
    import aiohttp  # noqa: F401  The peers' HTTP clients load with their imports too.

    from evalkit import evaluate, types

    def run(rows, job):
        inputs = list(rows.columns)
        rubric = types.MetricPromptBuilder(criteria={"Correctness": TASK}, rating_scores=SCALE, inputs=inputs)
        metric = types.LLMMetric(name="correct", prompt_template=rubric)
        options = {"votes": job.get("votes", 1), "concurrency": job.get("concurrency")}
        options |= {"max_calls": 1_000_000} if len(rows) > 10_000 else {}
        return evaluate(rows, [metric], judge=f"openai/{MODEL}", **options).table["correct/score"]

    return run


def ragas():
    from openai import AsyncOpenAI
    from ragas import EvaluationDataset, RunConfig, evaluate
    from ragas.llms import llm_factory
    from ragas.metrics import RubricsScore

    def run(rows, job):
        rubrics = {f"score{score}_description": meaning for score, meaning in SCALE.items()}
        metric = RubricsScore(name="correct", rubrics=rubrics, llm=llm_factory(MODEL, client=AsyncOpenAI()))
        dataset = EvaluationDataset.from_pandas(rows.rename(columns={"prompt": "user_input"}))
        config = RunConfig(max_workers=job["concurrency"]) if "concurrency" in job else None
        return evaluate(dataset, [metric], run_config=config)["correct"]

    return run


def phoenix():
    import openai  # noqa: F401
    from phoenix.evals import LLM, async_evaluate_dataframe, create_classifier

    def run(rows, job):
        tuned = "concurrency" in job
        llm = LLM(provider="openai", model=MODEL, **({"initial_per_second_request_rate": 1000} if tuned else {}))
        lines = [TASK, *(f"{score}: {meaning}" for score, meaning in SCALE.items()), *(f"{c}: {{{c}}}" for c in rows)]
        judge = create_classifier("correct", "\n".join(lines), llm, {score: int(score) for score in SCALE})
        scored = asyncio.run(async_evaluate_dataframe(rows, [judge], concurrency=job.get("concurrency")))
        cells = (json.loads(cell) if isinstance(cell, str) else cell for cell in scored["correct_score"])
        return [cell["score"] if isinstance(cell, dict) else None for cell in cells]

    return run


def resident_mb(field):
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status[field].split()[0]) // 1024


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    run = {"evalkit": evalkit, "ragas": ragas, "phoenix": phoenix}[job["tool"]]()
    rows = make_rows(job["rows"], job.get("edit"))
    before, wall, cpu = resident_mb("VmRSS"), time.perf_counter(), time.process_time()
    scores = run(rows, job)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    figures = {
        "wall_s": round(wall, 2),
        "cpu_ms_per_row": round(1000 * cpu / len(rows), 3),
        "mb_above_data": resident_mb("VmHWM") - before,
        "lost": len(rows) - sum(score == 2 + n % 4 for n, score in enumerate(scores)),
    }
    Path("report.json").write_text(json.dumps(figures, default=int))
