import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, cohen_kappa_score, confusion_matrix

import evalkit as ek
from evalkit import types


def table(scores, labels):
    prompts = [f"Question {n}" for n in range(len(scores))]
    return pd.DataFrame({"prompt": prompts, "response": list(map(str, scores)), "human": labels})


def calibrated(scores, labels, scale=None):
    metric = types.Metric(name="given", custom_function=lambda row: float(row["response"]), score_range=scale)
    return ek.calibrate(ek.evaluate(table(scores, labels), metric), "human")


def width(figure):
    return figure.high - figure.low


def test_figures_agree_with_scikit_learn_and_scipy():
    rng = np.random.default_rng(0)
    labels = rng.integers(1, 6, 200)
    scores = np.clip(labels + rng.choice([-2, 0, 0, 1], 200), 1, 5)
    calibration = calibrated(scores, labels, (1, 5))
    assert calibration.accuracy.mean == pytest.approx(accuracy_score(labels, scores))
    assert calibration.kappa.mean == pytest.approx(cohen_kappa_score(labels, scores))
    assert calibration.rank_correlation.mean == pytest.approx(stats.spearmanr(labels, scores).statistic)
    assert calibration.confusion.values.tolist() == confusion_matrix(labels, scores).tolist()
    gaps = (calibration.disagreements["label"] - calibration.disagreements["score"]).abs()
    assert len(gaps) == (labels != scores).sum() and gaps.is_monotonic_decreasing
    assert calibration.corrected.mean == pytest.approx(labels.mean())


def test_a_lenient_judge_is_corrected_and_saves_labels():
    rng = np.random.default_rng(1)
    truth = rng.random(2000) < 0.6
    scores = rng.random(2000) < np.where(truth, 0.99, 0.25)
    calibration = calibrated(scores * 1, np.where(np.arange(2000) < 150, truth, np.nan), (0, 1))
    assert calibration.corrected.low < truth.mean() < calibration.corrected.high < calibration.judged.low
    assert width(calibration.corrected) < width(calibration.labels_alone) and calibration.labels_saved > 80
    assert "It is lenient" in repr(calibration)


def test_labels_on_another_scale_are_still_corrected():
    rng = np.random.default_rng(2)
    truth = rng.uniform(1, 5, 500)
    scores = (truth / 6 + rng.normal(0, 0.05, 500)).clip(0, 1)
    calibration = calibrated(scores, np.where(np.arange(500) < 50, truth, np.nan), (0, 1))
    assert isinstance(calibration.accuracy, ek.Unknown) and calibration.rank_correlation.low > 0.9
    assert calibration.corrected.low < truth.mean() < calibration.corrected.high
    assert width(calibration.corrected) < width(calibration.labels_alone) / 2


@pytest.mark.parametrize(
    ("scores", "labels", "figure", "reason"),
    [
        ([0, 1] * 10, [None] * 20, "accuracy", "there are 0"),
        ([0, 1] * 10, [0, 1, 1] + [None] * 17, "corrected", "there are 3"),
        ([0, 1] * 10, [1] * 20, "kappa", "every label is the same"),
        ([1] * 20, [0, 1] * 10, "rank_correlation", "same score"),
        ([1] * 20, [1] * 20, "confidence", "no confidence"),
        (["failed"] * 20, [0, 1] * 10, "labels_saved", "there are 0"),
    ],
)
@pytest.mark.parametrize("scale", [None, (0, 1)])
def test_too_little_gives_a_reason_and_never_nan(scores, labels, figure, reason, scale):
    calibration = calibrated(scores, labels, scale)
    assert reason in getattr(calibration, figure).reason
    assert not re.search(r"\bnan\b", repr(calibration) + calibration.to_html(), re.IGNORECASE)
    for each in (calibration.accuracy, calibration.kappa, calibration.corrected, calibration.judged):
        assert isinstance(each, ek.Unknown) or width(each) > 0.1


def test_confidence_that_predicts_being_right_is_reported(server):
    server.choose = lambda request, *_: "4" if request.material["response"] == "hard" and not request.repeat else "5"
    rows = table(["easy", "hard"] * 20, [5, 3] * 16 + [5, 5] * 4)
    calibration = ek.calibrate(ek.evaluate(rows, "fluency"), "human")
    assert calibration.confidence.low > 0.5
    assert "right on 100% of its surer rows and 20% of the rest" in repr(calibration)


def test_pairwise_labels_may_be_words(server):
    server.choose = lambda request, *_: "first" if request.material["first_response"] == "good" else "second"
    rows = table(["good", "bad"] * 6, ["Candidate", "BASELINE"] * 5 + ["tie", None])
    rows["baseline_response"] = ["bad", "good"] * 6
    calibration = ek.calibrate(ek.evaluate(rows, "pairwise_quality", votes=1), "human")
    assert calibration.accuracy.mean == pytest.approx(10 / 11) and calibration.confusion.loc["tie", "candidate"] == 1


def test_a_share_passes_only_when_every_item_does(server):
    server.choose = lambda request, item, _: (
        "no" if request.material["response"] == "half" and "clear" in item else "yes"
    )
    rows = table(["whole", "half"] * 10, ["TRUE", "fail"] * 6 + [""] * 8)
    calibration = ek.calibrate(ek.evaluate(rows, "general_quality", votes=1), "human")
    assert calibration.accuracy.mean == 1
    assert calibration.judged.mean == calibration.corrected.mean == pytest.approx(0.5)


def test_each_candidate_is_corrected_by_its_own_labels():
    rows = table(["a"] * 20, 1).assign(reference="a")
    result = ek.evaluate(
        {"liked": rows, "disliked": rows.assign(human=0), "unread": rows.assign(human=None)}, "exact_match"
    )
    calibration = ek.calibrate(result, "human")
    assert [figure.mean for figure in calibration.corrected_by_candidate.values()] == [1, 0, None]
    assert "no row of unread" in calibration.corrected.reason


def test_labels_on_only_the_low_scores_are_called_out():
    scores = [0] * 20 + [1] * 80
    assert "do not look random" in repr(calibrated(scores, [0, 1] * 10 + [None] * 80))
    assert "do not look random" not in repr(calibrated(scores, [1, None, None, None, None] * 20))


def test_a_shared_page_quotes_rows_only_when_asked(server):
    result = ek.evaluate(table(["<b>Private</b>"] * 12, 1).assign(secret="unused column"), "fluency", votes=1)
    calibration = ek.calibrate(result, "human")
    assert "&lt;b&gt;Private" in calibration.to_html() and "unused column" not in calibration.to_html()
    assert "Private" not in result.to_html(rows=False, extras=[calibration])


def test_mistakes_name_the_row_and_the_column(server):
    result = ek.evaluate(table("abc", [5, 55, 4]), ["fluency", "coherence"], votes=1)
    for arguments, words in [
        (("human", "fluency"), "Row 1 of column 'human' holds 55"),
        (("humans", "fluency"), "Did you mean 'human'"),
        (("human",), "Name one of"),
        (([5, 5, 4], "fluency"), "name of a column"),
    ]:
        with pytest.raises(ek.InputError, match=words):
            ek.calibrate(result, *arguments)
