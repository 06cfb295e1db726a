import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import evalkit as ek
from evalkit.cli import main
from tests.servers import Status


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, wrong in {"good": 2, "bad": 14}.items():
        rows = [{"prompt": f"Q{n}?", "said": "rude" if n < wrong else "007", "reference": "007"} for n in range(20)]
        pd.DataFrame(rows).to_csv(f"{name}.csv", index=False)


def evalkit(line, code=0):
    done = CliRunner().invoke(main, line.split() if isinstance(line, str) else line)
    assert done.exit_code == code, done.output
    return done


EXACT = "-m exact_match --column response=said"


def test_a_rubric_from_the_workbench_scores_alike_and_gates_a_regression(server):
    server.choose = lambda request, item, options: "1" if "rude" in request.material["response"] else "5"
    builder = ek.types.MetricPromptBuilder(
        criteria={"Tone": "Is polite."}, rating_scores={"1": "Rude.", "5": "Polite."}
    )
    bench = ek.Workbench(
        "good.csv", [ek.types.LLMMetric(name="tone", prompt_template=builder)], columns={"response": "said"}
    )
    bench.metrics[0].save("tone.yaml")
    in_notebook = bench.run()
    asked = len(server.requests)

    tone = "-m tone.yaml --column response=said"
    evalkit(f"run good.csv {tone} --min tone=4.5 --save main.evalkit")
    assert ek.Result.load("main.evalkit").table.equals(in_notebook.table)
    assert len(server.requests) == asked
    assert "The gate passed." in evalkit(f"run good.csv {tone} --baseline main.evalkit --replicate 1").stdout
    said = evalkit(f"run bad.csv {tone} --baseline main.evalkit --save new.evalkit --html new.html", 1).stdout
    assert "- tone fell." in said
    assert "rude" in Path("new.html").read_text("utf-8")

    assert json.loads(evalkit("compare main.evalkit new.evalkit --json").stdout)["summary"][0]["verdict"] == "worse"
    assert evalkit("report new.evalkit").stdout.strip() == repr(ek.Result.load("new.evalkit"))
    evalkit("report new.evalkit --html bare.html --no-rows")
    assert "Q3?" not in Path("bare.html").read_text("utf-8")


def test_json_is_all_that_standard_output_holds():
    Path("loud_checks.py").write_text("def loud(row):\n    print('noise')\n    return 1\n")
    Path("loud.yaml").write_text("name: loud\ncustom_function: loud_checks:loud\n")
    done = evalkit(f"run good.csv {EXACT} -m loud.yaml --min exact_match=95% --json", 1)
    data = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (data["passed"], data["metrics"]["exact_match/mean"], data["summary"][1]["pass_rate"]) == (False, 0.9, None)
    assert data["problems"][0].startswith("exact_match has a mean of 0.900")
    assert "noise" in done.stderr


def test_several_files_are_candidates():
    data = json.loads(evalkit(f"run good.csv worse=bad.csv {EXACT} --min good/exact_match=0.9 --json").stdout)
    assert [(line["candidate"], line["mean"]) for line in data["summary"]] == [("good", 0.9), ("worse", 0.3)]


def test_a_flow_folder_is_a_metric():
    ek.flows.clone("classification_accuracy", "accuracy")
    Path("tickets.csv").write_text("groundtruth;prediction\na;a\né;b\n", "cp1252")
    evalkit("run tickets.csv -m accuracy --min accuracy=0.5 --encoding cp1252")
    evalkit("run tickets.csv -m accuracy/flow.dag.yaml --min accuracy=0.6 --encoding cp1252", 1)
    assert "--encoding 'cp1252'" in evalkit("run tickets.csv -m accuracy", 2).stderr


def test_a_dry_run_calls_no_judge_and_the_cache_shows_in_the_next(server):
    fluency = "run good.csv -m fluency --column response=said --votes 1"
    forecast = json.loads(evalkit(f"{fluency} --dry-run --json").stdout)
    assert not server.requests
    evalkit(fluency)
    assert forecast["calls"] == len(server.requests)
    assert "needs 0 calls" in evalkit(f"{fluency} --dry-run").stdout
    assert json.loads(evalkit("cache --json").stdout)["judges"][0]["answers"] == forecast["calls"]
    assert "Cleared 0" in evalkit("cache clear --older-than 1").stdout
    assert f"Cleared {forecast['calls']}" in evalkit("cache clear").stdout
    assert "empty" in evalkit("cache").stdout


def test_unscored_rows_fail_a_run_that_sets_no_gate():
    Path("gap.csv").write_text("response,reference\na,a\n,b\n")
    assert "--max-failed allows 0" in evalkit("run gap.csv -m exact_match", 1).stdout
    evalkit("run gap.csv -m exact_match --max-failed 1")


def test_a_failing_run_does_not_become_its_own_baseline():
    evalkit(f"run good.csv {EXACT} --save main.evalkit")
    for _ in range(2):
        evalkit(f"run bad.csv {EXACT} --baseline main.evalkit --save main.evalkit", 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run god.csv", "Did you mean 'good.csv'"),
        ("run good.csv -m fluency", "--column response="),
        ("run good.csv -m fluenzy", "`evalkit metrics` lists"),
        ("run good.csv -m absent.yaml", "absent.yaml"),
        ("run good.csv --column said", "ROLE=COLUMN"),
        ("run good.csv --column response=said --min general_qualty=1", "Did you mean 'general_quality'"),
        ("run good.csv --column response=said --min general_quality", "FIGURE=VALUE"),
        ("run good.csv --column response=said --baseline bad.csv", "not a saved result"),
        ("run good.csv --column response=said --save good.csv", "would replace"),
        ("run good.csv --column response=said --html good.csv/report.html", "in a folder"),
        ("run good.csv --column response=said --max-calls 3", "Raise --max-calls"),
        ("run good.csv --column response=said --judge gpt", "judge"),
        ("run good.csv ./good.csv", "Name each"),
        ("compare a b", "No such file"),
    ],
)
def test_bad_input_is_one_message_before_any_call(server, line, message):
    done = evalkit(line, 2)
    assert message in done.stderr
    assert (done.stdout, len(done.stderr.splitlines()), server.requests) == ("", 1, [])


def test_a_bad_key_is_bad_input(server):
    server.fault = lambda request: Status(401)
    assert "Traceback" not in evalkit("run good.csv --column response=said", 2).stderr


def test_a_capped_run_saves_what_is_done_and_fails(server):
    server.choose = lambda request, item, options: options[request.repeat]  # Votes that disagree cost more calls.
    evalkit("run good.csv -m fluency --column response=said --max-calls 70 --max-failed 20 --save part.evalkit", 1)
    assert ek.Result.load("part.evalkit").partial


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signals to send.")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_saves_what_is_done_and_fails(server, stop):
    server.latency = 0.3
    line = (
        "run good.csv -m fluency --column response=said --votes 1 --concurrency 1 --max-failed 20 --save part.evalkit"
    )
    with subprocess.Popen(
        [sys.executable, "-m", "evalkit", *line.split()],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
    ) as job:
        while len(server.requests) < 2 and job.poll() is None:
            time.sleep(0.02)
        job.send_signal(stop)
        assert "ended early" in job.communicate()[0]
    saved = ek.Result.load("part.evalkit")
    assert (job.returncode, saved.partial, saved.summary["scored"].item() > 0) == (1, True, True)


def test_metrics_lists_what_can_run():
    assert "grounding" in evalkit("metrics").stdout
    names = [line["name"] for line in json.loads(evalkit("metrics good.csv --column response=said --json").stdout)]
    assert "exact_match" in names
    assert "grounding" not in names


def test_help_loads_no_heavy_package():
    script = "from evalkit.cli import main; import sys; main(['run', '-h'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "--baseline" in loaded
    assert not {"pandas", "numpy", "pydantic"} & set(loaded)


def test_messages_keep_the_spaces_before_file_endings():
    Path("rows.html").write_text("<table>")
    assert "end in .csv, .tsv, .json or .jsonl" in evalkit("run rows.html -m bleu", 2).output
