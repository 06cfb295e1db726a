"""Features combined, on tables and functions as people really write them."""

import pandas as pd
import pytest

import evalkit as ek

ROWS = pd.DataFrame({"prompt": list("wxyz"), "response": list("abcd"), "reference": list("abxx")})


def test_columns_named_by_numbers_can_be_mapped_and_sliced_by():
    rows = ROWS.set_axis([0, 1, 2], axis=1)
    result = ek.evaluate(rows, ["exact_match"], columns={"prompt": 0, "response": 1, "reference": 2})
    assert result.summary_by(2)["mean"].tolist() == [1, 1, 0]
    for wrong in (3, [0, 1]):
        with pytest.raises(ek.InputError, match="column"):
            result.summary_by(wrong)


@pytest.mark.parametrize("long", [True, False])
def test_candidates_named_by_numbers_are_found_by_them(long):
    tables = {0.0: ROWS, 0.7: ROWS.assign(response="a")}
    rows = pd.concat([table.assign(candidate=name) for name, table in tables.items()]) if long else tables
    for baseline, name in ((0.0, "0"), (0.7, "0.7")):
        result = ek.evaluate(rows, ["exact_match"], baseline=baseline)
        assert result.dataset.baseline == name
    assert result.compare(0.0, 0.7).summary["difference"].item() == -0.25


@pytest.mark.parametrize("passed", [0, 1, 19, 20])
def test_a_function_that_gives_only_0_and_1_gets_the_interval_of_a_rate(passed):
    rows = pd.DataFrame({"response": ["yes"] * passed + ["no"] * (20 - passed), "reference": "yes"})
    summary = ek.evaluate(rows, [lambda row: row["response"] == "yes", "exact_match"]).summary
    own, rate = summary[["low", "high"]].to_numpy().tolist()
    assert own == rate


def test_a_slice_of_ones_is_no_rate_where_other_rows_score_higher():
    result = ek.evaluate(ROWS, [lambda row: 1 if row["reference"] == "x" else 5])
    assert result.summary_by("reference")["high"].isna().all()


@pytest.mark.parametrize("path", ["/srv/private/notes.txt", r"D:\private\notes.txt"])
def test_errors_of_users_functions_name_no_folder(path):
    def fails(response):
        raise OSError(f"Cannot open {path!r} for https://example.com/a/b")

    errors = [
        ek.evaluate(ROWS, [fails]).table["fails/error"][0],
        ek.evaluate(ROWS, ["fluency"], judge=fails).table["fluency/error"][0],
        ek.Flow([fails]).run(ROWS).table["flow/error"][0],
    ]
    with pytest.warns(match="rows failed"):
        errors.append(ek.run_inference(ROWS, fails)["inference_error"][0])
    for error in errors:
        assert "'.../notes.txt' for https://example.com/a/b" in error


def test_a_yaml_file_that_is_no_metric_is_named(tmp_path):
    (tmp_path / "flow.dag.yaml").write_text("nodes: []")
    with pytest.raises(ek.InputError, match=r"'flow\.dag\.yaml' must hold .* ek\.Flow\.load"):
        ek.evaluate(ROWS, [tmp_path / "flow.dag.yaml"])


def test_a_flow_without_scores_says_why_it_cannot_be_compared():
    def grade(response: str) -> str:
        return response.upper()

    result = ek.Flow([grade]).run(ROWS)
    with pytest.raises(ek.InputError, match="gives its rows no score"):
        ek.compare(result, result)


def test_a_mistyped_checklist_name_is_refused_before_any_call(server):
    rows = ROWS.assign(rubric_groups=[None, {"mine": ["Is kind."]}, None, None])
    with pytest.raises(ek.InputError, match=r"named 'mien'\. The dataset has 'mine'"):
        ek.evaluate(rows, ["fluency", ek.types.Metric(name="general_quality", rubric_group_name="mien")])
    assert not server.requests
