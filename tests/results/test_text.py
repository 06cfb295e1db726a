import evalkit as ek


def test_the_summary_shows_failures_their_causes_and_the_bounds_of_the_mean():
    rows = [{"response": each, "reference": "a"} for each in ["a", "a", "b", None]]
    result = ek.evaluate(rows, "exact_match")
    low, high = result.summary.loc[0, ["low", "high"]]
    assert repr(result).splitlines() == [
        "4 rows",
        "",
        "metric        mean    95% interval  pass rate  scored  failed",
        f"exact_match  0.667  {low:.3f} to {high:.3f}        67%       3       1",
        "",
        "exact_match (0 to 1)",
        "  1 row not scored, so the mean could be anywhere from 0.500 to 0.750.",
        "    1 x The response is missing: column 'response' has no value in this row.",
    ]


def test_the_summary_names_the_judge_and_what_it_cost(server):
    rows = {name: [{"prompt": "Hi.", "response": name}] for name in ("서울", "b")}
    result = ek.evaluate(
        rows, [ek.types.Metric(name="general_quality", guidelines="Is kind."), "pairwise_quality"], votes=1
    )
    text = repr(result)
    assert text.startswith(f"2 rows, 2 candidates, judged by {result.judge}\n")
    assert "  서울: 100% follow: Is kind." in text
    assert "  b: win 0, tie 1, loss 0" in text
    assert text.splitlines()[-1].startswith(f"{len(server.requests)} calls")


def test_an_error_cannot_steer_the_terminal():
    def rude(row):
        raise ValueError("\x1b[2J\n::error::\ud83d")

    text = repr(ek.evaluate([{"response": "a"}], [rude]))
    assert "::error::" in text
    assert all(line.isprintable() and not line.startswith("::") for line in text.split("\n"))
