import pytest

import evalkit as ek
from evalkit.judges import Cache, OpenAI
from tests.judges.ratings import TONE, by_number, rate, rows

ROWS = [
    {**row, "response": f"{row['response']} It is true.", "baseline_response": "No idea.", "context": "Facts."}
    for row in rows(12)
]


@pytest.mark.parametrize("options", [{}, {"votes": 1}, {"votes": 4}, {"early_stop": False}, {"sample": 5}])
@pytest.mark.parametrize("metric", [TONE, "pairwise_quality", "general_quality", "grounding"])
def test_the_forecast_is_what_a_steady_judge_is_asked(server, metric, options):
    forecast = ek.estimate(ROWS, [metric], **options)
    assert not server.requests
    assert Cache().summary().empty
    usage = ek.evaluate(ROWS, [metric], **options).usage
    assert forecast.calls == usage.calls <= forecast.max_calls
    assert forecast.input_tokens == pytest.approx(usage.input_tokens, rel=0.5)
    after = ek.estimate(ROWS, [metric], **options)
    assert (after.calls, after.max_calls, after.cached, after.cost) == (0, 0, usage.calls + usage.cached, 0)


def test_it_is_net_of_cached_votes_and_of_repeats(server):
    server.choose = by_number
    rate(10)
    forecast = ek.estimate(rows(15) * 2, [TONE])
    assert (forecast.calls, forecast.max_calls) == (10 * 2 + 5 * 3, 10 * 4 + 5 * 5)
    assert rate(rows(15) * 2, votes=5).usage.calls == forecast.calls


def test_max_calls_is_what_a_judge_that_never_agrees_is_asked(server):
    server.choose = lambda request, item, options: options[request.repeat]
    assert ek.estimate(rows(4), [TONE]).max_calls == rate(4, votes=5).usage.calls == 20


def test_cost_comes_from_the_list_or_the_user_and_is_otherwise_unknown(server):
    listed = ek.estimate(rows(4), [TONE], judge=OpenAI("gpt-4o-mini", base_url="https://api.openai.com/v1"))
    assert listed.cost == pytest.approx((listed.input_tokens * 0.15 + listed.output_tokens * 0.60) / 1e6)
    own = ek.estimate(rows(4), [TONE], judge=server.judge(price=(2, 0)))
    assert own.cost == pytest.approx(own.input_tokens * 2 / 1e6)
    assert ek.estimate(rows(4), [TONE], judge="openai/gpt-4o-mini").cost is None
    assert rate(judge="openai/gpt-4o-mini").usage.cost is None


def test_a_run_expected_to_pass_a_cap_raises_before_its_first_call(server):
    with pytest.raises(ek.InputError, match=r"max_calls=10,000: it needs 12,000 calls \(up to 20,000"):
        rate(4000, votes=5)
    with pytest.raises(ek.InputError, match=r"max_cost=0\.01.*about \$0\.0"):
        rate(100, judge=server.judge(price=(1, 1)), max_cost=0.01)
    with pytest.raises(ek.InputError, match="needs a price"):
        rate(max_cost=1)
    assert not server.requests


def test_caps_are_net_of_the_cache(server):
    rate(100)
    assert rate(100, max_calls=0).usage.cached == 100
    assert rate(101, max_calls=1).usage.calls == 1


def test_computed_metrics_need_no_judge(monkeypatch):
    monkeypatch.setenv("EVALKIT_JUDGE", "nonsense")
    data = [{"response": "a", "reference": "a"}]
    assert ek.estimate(data, ["exact_match"]).calls == 0
    assert ek.evaluate(data, ["exact_match"], max_calls=0, max_cost=0).judge is None
    assert not Cache().folder.exists()
