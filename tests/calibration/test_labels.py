import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest

import evalkit as ek

ROWS = pd.DataFrame(
    {"prompt": [f"Question {n}" for n in range(40)], "response": "yes", "reference": ["yes", "no"] * 20}
)


def run(rows=ROWS):
    return ek.evaluate(rows, "exact_match")


def given(labels, result):
    return dict(zip(result.table["prompt"], labels.match(result)["label"], strict=True))


@pytest.fixture
def labels(tmp_path):
    return ek.Labels(tmp_path / "work" / "my labels.jsonl")


def test_a_label_is_on_disk_at_once_and_follows_its_row(labels):
    labels.add(run(), 3, "pass", note="한국어\nand a second line")
    assert len(labels.path.read_text("utf-8").splitlines()) == 1
    reopened, moved = ek.Labels(labels.path), run(ROWS.iloc[[9, 3, 0]])
    assert reopened.match(moved).dropna()[["label", "note"]].to_dict("index") == {
        3: {"label": 1, "note": "한국어\nand a second line"}
    }


def test_a_changed_response_makes_its_label_stale_until_it_returns(labels):
    labels.add(run(), 3, 1, sample="audit")
    changed = run(ROWS.assign(response="maybe"))
    assert labels.match(changed)["label"].isna().all() and labels.match(changed)["stale"].sum() == 1
    assert "1 label went stale" in repr(ek.calibrate(changed, labels))
    assert given(labels, run())["Question 3"] == 1


def test_another_candidates_answer_is_neither_labelled_nor_stale(labels):
    result = run({"a": ROWS, "b": ROWS.assign(response="no")})
    labels.add(result, 0, 1)
    assert labels.match(result)["label"].count() == 1 and not labels.match(result)["stale"].any()


def test_rows_with_no_inputs_are_known_by_their_text(labels):
    rows = pd.DataFrame({"response": ["a", "b", "c"], "reference": "a"})
    labels.add(run(rows), 2, 0)
    assert labels.match(run(rows.iloc[::-1]))["label"].dropna().index.tolist() == [2]


def test_undo_restores_what_was_there(labels):
    result = run()
    labels.add(result, 0, 1)
    labels.add(result, 0, 0)
    assert labels.undo() and given(ek.Labels(labels.path), result)["Question 0"] == 1
    assert labels.undo() and len(ek.Labels(labels.path)) == 0
    assert not labels.undo()


def test_the_audit_queue_is_blind_to_scores_and_order(labels):
    def order(rows):
        return rows["prompt"].iloc[labels.queue(run(rows))].tolist()

    assert order(ROWS) == order(ROWS.iloc[::-1]) == order(ROWS.assign(reference="no")) != ROWS["prompt"].tolist()


def test_tuning_takes_unsure_rows_and_stays_out_of_the_figures(labels, server):
    def split_on_odd_rows(request, item, options):
        return "1" if request.repeat == 0 and int(request.material["prompt"].split()[1]) % 2 else "5"

    server.choose = split_on_odd_rows
    result = ek.evaluate(ROWS, "fluency")
    audit, tuning = labels.queue(result), labels.queue(result, sample="tuning")
    assert all(tuning[:5] % 2) and not set(tuning) & set(audit[:20])
    for row in tuning[:12]:
        labels.add(result, row, 1)
    assert isinstance(ek.calibrate(result, labels).accuracy, ek.Unknown)
    for row in audit[:12]:
        labels.add(result, row, 5, sample="audit")
    calibration = ek.calibrate(result, labels.path)
    assert (calibration.accuracy.mean, calibration.corrected.mean, len(calibration.disagreements)) == (1, 5, 12)


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_two_branches_merge_in_git_and_the_later_label_holds(labels):
    def git(*arguments):
        settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *settings, *arguments], cwd=labels.path.parent, check=True, capture_output=True)

    def commit(*verdicts):
        for row, label in verdicts:
            labels.add(result, row, label)
        git("add", ".")
        git("commit", "-m", "Label")

    result = run()
    labels.add(result, 0, 1)
    git("init", "-b", "main")
    commit()
    git("switch", "-c", "other")
    commit((1, 1), (3, 1))
    git("switch", "main")
    commit((2, 0), (3, 0))
    git("merge", "other", "-m", "Merge")
    assert labels.match(result)["label"].head(4).tolist() == [1, 1, 0, 0]


def test_writers_at_once_lose_nothing(labels):
    result = run()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda row: ek.Labels(labels.path).add(result, row, 1), range(40)))
    assert len(labels) == 40


def test_a_line_cut_by_a_crash_costs_only_itself(labels):
    result = run()
    labels.add(result, 0, 1)
    labels.path.write_bytes(b"\xef\xbb\xbf" + labels.path.read_bytes().replace(b"\n", b"\r\n") + b'{"format":1,"met')
    with pytest.warns(UserWarning, match="Skipped line 2"):
        labels.add(result, 1, 0)
        assert len(labels) == 2


def test_the_stored_format_still_opens():
    labels = ek.Labels(Path(__file__).parents[1] / "stored" / "labels-1.jsonl")
    matched = labels.match(run()).dropna()
    assert matched[["label", "note", "sample"]].values.tolist() == [[1, "", "audit"], [0, "Too curt.", "tuning"]]


def test_what_is_not_a_label_is_refused(labels):
    result = run()
    for row, label, words in [
        (0, 7, "off the scale"),
        (0, "great", "not a number"),
        (0, None, "empty"),
        (99, 1, "no row"),
    ]:
        with pytest.raises(ek.InputError, match=words):
            labels.add(result, row, label)
    assert not labels.path.exists()
    labels.add(result, 0, 1)
    line = json.loads(labels.path.read_text())
    for change, words in [({"format": 2}, "Upgrade evalkit"), ({"label": "good"}, "Line 1 .* not a label")]:
        labels.path.write_text(json.dumps(line | change))
        with pytest.raises(ek.InputError, match=words):
            labels.match(result)


def test_someone_elses_file_is_never_appended_to(tmp_path):
    ROWS.to_csv(path := tmp_path / "rows.csv")
    before = path.read_bytes()
    with pytest.raises(ek.InputError, match="holds no labels"), pytest.warns(UserWarning):
        ek.Labels(path).add(run(), 0, 1)
    assert path.read_bytes() == before
