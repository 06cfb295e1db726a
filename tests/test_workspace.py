import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import evalkit as ek
from evalkit import types

STORED = Path(__file__).parent / "stored/workspace-1"


def worded(text, name="general_quality"):
    return types.Metric(name="general_quality", guidelines=text).replace(name=name)


def test_processes_that_share_a_workspace_lose_nothing(tmp_path):
    script = """import sys, evalkit as ek
workspace, metric = ek.Workspace(sys.argv[1]), ek.types.Metric(name="general_quality")
print(flush=True), input()
for n in range(25):
    workspace.log_run("table", [metric.replace(guidelines=f"{sys.argv[2]} {n}")], {})"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", script, tmp_path, name], **pipes) for name in "ab"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert [writer.communicate() and writer.returncode for writer in writers] == [0, 0]
    workspace, written = ek.Workspace(tmp_path), {(f"{name} {n}",) for name in "ab" for n in range(25)}
    assert [each.number for each in workspace.versions("general_quality")] == list(range(1, 51))
    assert {each.metric.guidelines for each in workspace.versions("general_quality")} == written
    assert {metrics[0].guidelines for metrics, _ in workspace.runs("table")} == written


def test_reordered_criteria_are_a_new_version(tmp_path):
    workspace, criteria = ek.Workspace(tmp_path), [("First", "One."), ("Second", "Two.")]
    for order in (criteria, criteria[::-1]):
        workspace.add(types.PairwiseMetric(name="p", prompt_template=types.MetricPromptBuilder(criteria=dict(order))))
    assert [next(iter(each.metric.prompt_template.criteria)) for each in workspace.versions("p")] == ["First", "Second"]


@pytest.mark.parametrize("names", [("..", "__"), ("a b", "a_b"), ("말투", "..\\up")])
def test_any_name_stays_inside_and_apart(tmp_path, names):
    workspace = ek.Workspace(tmp_path)
    for name in names:
        assert workspace.add(worded("Same.", name)).path.parent.parent == tmp_path / "rubrics"
    assert [[each.metric.name for each in workspace.versions(name)] for name in names] == [[name] for name in names]


def test_what_a_crash_leaves_is_passed_over(tmp_path):
    workspace = ek.Workspace(tmp_path)
    workspace.log_run("table", [worded("One.")], {})
    (tmp_path / "rubrics/general_quality/v2.yaml").touch()
    with (tmp_path / "runs.jsonl").open("a") as log:
        log.write('{"format": 1, "ti')
    workspace.log_run("table", [worded("Two.")], {})
    assert [metrics[0].guidelines for metrics, _ in workspace.runs("table")] == [("Two.",), ("One.",)]


def test_a_stored_workspace_opens_and_a_newer_one_is_refused(tmp_path):
    ((metrics, options),) = ek.Workspace(STORED).runs("table")
    assert ([each.name for each in metrics], options) == (["tone", "rouge_l"], {"sample": 20})
    assert metrics[0].prompt_template.criteria == {"Tone": "Is warm."}
    newer = shutil.copytree(STORED, tmp_path / "newer")
    for file in (newer / "runs.jsonl", newer / "rubrics/tone/v1.yaml"):
        file.write_text(file.read_text().replace('"format": 1', '"format": 2').replace("format: 1", "format: 2"))
    with pytest.raises(ek.InputError, match="Upgrade evalkit"):
        list(ek.Workspace(newer).runs("table"))
    with pytest.raises(ek.InputError, match=r"rubrics/tone/v1\.yaml.*Upgrade evalkit"):
        ek.Workspace(newer).versions("tone")
