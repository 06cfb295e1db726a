import random
from dataclasses import replace

import pytest

import evalkit as ek
from evalkit import types


def rows(outcomes):
    """A row per sign: 1 for a right answer, 0 for a wrong one and - for none."""
    answers = {"1": "yes", "0": "no", "-": None}
    return [
        {"id": f"case-{n}", "prompt": f"Question {n}?", "response": answers[sign], "reference": "yes", "secret": "s3"}
        for n, sign in enumerate(outcomes)
    ]


def run(outcomes, metrics="exact_match"):
    return ek.evaluate(rows(outcomes), metrics)


def rated(values, **options):
    metric = types.Metric(name="size", custom_function=lambda row: row["value"], **options)
    return ek.evaluate([{"prompt": str(n), "response": "", "value": each} for n, each in enumerate(values)], [metric])


def failure(result, **gate):
    with pytest.raises(AssertionError) as raised:
        result.check(**gate)
    return str(raised.value)


def test_a_minimum_names_the_metric_and_its_worst_rows():
    result = run("1101111011")
    result.check(min={"exact_match": 0.8, "exact_match/pass_rate": 0.8})
    assert failure(result, min={"exact_match": 0.8001}).splitlines() == [
        "The gate failed.",
        "- exact_match has a mean of 0.8000, under the minimum of 0.8001.",
        '    row 2 (id case-2): scored 0, response "no", reference "yes".',
        '    row 7 (id case-7): scored 0, response "no", reference "yes".',
    ]


def test_failed_rows_fail_the_gate_and_count_at_their_worst_when_allowed():
    result = run("11111111--", ["exact_match", "bleu"])
    assert "2 rows could not be scored" in (said := failure(result, max_failed=1))
    assert "row 8 (id case-8) and 1 more, exact_match: The response is missing" in said
    result.check(min={"exact_match": 0.8}, max_failed=2)
    for key in ("exact_match", "exact_match/pass_rate"):
        assert "0.800, counting 2 failed rows at the worst" in failure(result, min={key: 0.9}, max_failed=2)
    assert "only without 2 failed rows" in failure(result, min={"bleu/corpus": 0}, max_failed=2)
    assert "score_range" in failure(rated([5, None]), min={"size": 1}, max_failed=1)


def test_a_run_with_no_score_or_an_early_end_never_passes():
    assert "scored no row" in failure(run("--", "bleu"), min={"bleu/corpus": 0}, max_failed=9)
    assert "ended early" in failure(replace(run("11"), stopped="The run was cancelled."), max_failed=9)


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ({"min": {"exact_mach": 1}}, "Did you mean 'exact_match'"),
        ({"min": {"bleu/pass_rate": 1}}, "no figure"),
        ({"min": {"bleu/signature": 1}}, "is text"),
        ({"min": {"bleu": float("nan")}}, "must be a number"),
        ({"min": 0.5}, "maps each figure"),
        ({"max_failed": -1}, "0 or more"),
    ],
)
def test_a_gate_that_makes_no_sense_is_refused(gate, message):
    with pytest.raises(ek.InputError, match=message):
        run("11", ["exact_match", "bleu"]).check(**gate)


def test_a_metric_that_is_best_at_zero_is_gated_by_its_distance(server):
    def verbosity(*ratings):
        server.choose = lambda request, item, options: request.material["response"]
        data = [{"prompt": f"Sum up {n}.", "context": "Text.", "response": each} for n, each in enumerate(ratings)]
        return ek.evaluate(data, "summarization_verbosity", votes=1)

    right, swinging = verbosity(*["0"] * 12), verbosity(*["2", "-2"] * 6)
    for limit in (0.5, -0.5):
        right.check(min={"summarization_verbosity": limit})
        assert "2.000 from its best score" in failure(swinging, min={"summarization_verbosity": limit})
    assert "fell" in failure(swinging, baseline=right)
    right.check(baseline=swinging)


def test_a_seeded_regression_fails_and_a_plain_rerun_passes(tmp_path):
    run("1" * 40 + "0" * 10).save(tmp_path / "main.evalkit")
    ek.evaluate(rows("1" * 40 + "0" * 10)[::-1], "exact_match").check(baseline=tmp_path / "main.evalkit")
    run("0" + "1" * 39 + "0" * 10).check(baseline=tmp_path / "main.evalkit")
    run("1" * 60).check(baseline=tmp_path / "main.evalkit")
    said = failure(run("1" * 28 + "0" * 22), baseline=tmp_path / "main.evalkit")
    assert "exact_match fell" in said
    assert 'row 28 (id case-28): from 1 to 0, response "no"' in said
    assert "s3" not in said


def test_noise_alone_seldom_fails_the_gate():
    rng, alarms = random.Random(1), 0
    results = [run(rng.choices("10", [7, 3], k=60)) for _ in range(12)]
    for before in results[:6]:
        for after in results[6:]:
            try:
                after.check(baseline=before)
            except AssertionError:
                alarms += 1
    assert alarms <= 2


def test_dropping_or_failing_the_bad_rows_does_not_hide_a_regression():
    before = run("1" * 40)
    assert "lacks 12 rows" in failure(run("1" * 28), baseline=before, max_failed=40)
    assert "12 failed rows at the worst" in failure(run("1" * 28 + "-" * 12), baseline=before, max_failed=40)
    run("1" * 39 + "-").check(baseline=before, max_failed=1)
    assert "lacks 40 rows" in failure(before, baseline=ek.evaluate(rows("1" * 40) * 2, "exact_match"))
    assert "score_range" in failure(rated([5, 5, None]), baseline=rated([5, 5, 5]), max_failed=1)
    assert "scored no row that the baseline" in failure(run("11"), baseline=run("--"))


def test_a_baseline_must_have_been_scored_the_same_way():
    lenient = types.Metric(name="rouge_l", tokenize="char")
    assert "scored in another way" in failure(run("11", [lenient]), baseline=run("11", "rouge_l"))
    with pytest.warns(UserWarning, match="baseline has no rouge_l"):
        run("11", ["exact_match", "rouge_l"]).check(baseline=run("11"))


def test_every_candidate_is_gated_but_a_pairwise_baseline(server):
    server.choose = lambda request, item, options: "tie"
    result = ek.evaluate({"old": rows("1100"), "new": rows("1111")}, ["exact_match", "pairwise_quality"], votes=1)
    result.check(min={"pairwise_quality": 0.5, "new/exact_match": 1, "old/exact_match/mean": 0.5}, baseline=result)
    said = failure(result, min={"exact_match": 0.9, "pairwise_quality/win_share": 0.1})
    assert [line.split(" has")[0] for line in said.splitlines() if line[0] == "-"] == [
        "- exact_match of old",
        "- pairwise_quality of new",
    ]
    alone = ek.evaluate({"new": rows("1111")}, "exact_match")
    assert "candidate old is missing" in failure(alone, baseline=result)


def test_one_guideline_can_fail_the_gate_while_the_mean_holds(server):
    def checked(broken):
        server.choose = lambda request, item, options: "no" if item == broken else "yes"
        metric = types.Metric(name="general_quality", guidelines="Gives no advice on doses.")
        return ek.evaluate(rows("1" * 12), [metric], votes=1, cache=False)

    before, after = checked("Is written clearly."), checked("Gives no advice on doses.")
    assert before.metrics["general_quality/mean"] == after.metrics["general_quality/mean"]
    key = "general_quality/pass_rate/Gives no advice on doses."
    before.check(min={key: 1})
    assert "row 0 (id case-0)" in failure(after, min={key: 1})
    assert "went from 100% to 0%" in failure(after, baseline=before)


def test_responses_that_stop_making_claims_fail_the_gate(server):
    def grounded(evasive):
        def choose(request, item, options):
            return next(each for each in options if ("source" in each if "cannot" in item else each == "supported"))

        server.choose = choose
        texts = ["I cannot say."] * evasive + ["It is blue."] * (20 - evasive)
        return ek.evaluate(
            [{"context": f"Sky {n}.", "response": each} for n, each in enumerate(texts)], "grounding", votes=1
        )

    assert grounded(12).metrics["grounding/mean"] == 1
    assert "applies to went from 100% to 40%" in failure(grounded(12), baseline=grounded(0))
    grounded(1).check(baseline=grounded(0))
    assert "applies to none" in failure(grounded(20))


def test_a_flows_logged_figure_is_gated():
    tickets = [{"groundtruth": "a", "prediction": each} for each in "aaab"]
    result = ek.evaluate(tickets, [ek.Flow.load("gallery:classification_accuracy")])
    result.check(min={"accuracy": 0.75})
    assert "0.750, under the minimum of 0.8" in failure(result, min={"accuracy": 0.8})
    crashed = replace(result, figures={"candidate_1": {"total/error": "ZeroDivisionError"}})
    assert "ZeroDivisionError" in failure(crashed, min={"total": 0})


def test_a_flow_without_scores_needs_a_minimum_once_what_it_logs_has_moved():
    def grade(response: str) -> str:
        return response.upper()

    result = run("1101", ["exact_match", ek.Flow([grade])])
    before, after = (replace(result, figures={"candidate_1": {"accuracy": share}}) for share in (0.9, 0.5))
    before.check(baseline=before)
    assert "accuracy went from 0.9 to 0.5" in failure(after, baseline=before)
    after.check(baseline=before, min={"accuracy": 0.5})
