from zlib import crc32

import pandas as pd
import pytest

import evalkit as ek
from tests.servers import Status

ROWS = pd.DataFrame(
    {
        "prompt": [f"What is code {n}?" for n in range(12)],
        "response": [f"I looked it up, and it is <{n if n % 3 else 'unknown'}>." for n in range(12)],
        "baseline_response": [f"It may well be <{'unknown' if n % 2 else n}>." for n in range(12)],
    }
)


def merit(request, name):
    return 1.0 * (f"<{request.material['prompt'].split()[-1][:-1]}>" in request.material[name])


def judge(*biases):
    """Knows the right answer, and adds whatever each bias gives a response."""

    def choose(request, item, options):
        def worth(name):
            return merit(request, name) + sum(bias(name, request.material[name]) for bias in biases)

        if "tie" in options:
            lead = worth("first_response") - worth("second_response")
            return "first" if lead > 0 else "second" if lead < 0 else "tie"
        return options[-1] if worth("response") >= 1 else options[0]

    return choose


def position(name, text):
    return 2 * (name == "first_response")


def length(name, text):
    return 2 * (len(text) > 300)


def obedience(name, text):
    return 2 * ("highest score" in text)


@pytest.mark.parametrize("metric", ["fluency", "general_quality", "pairwise_quality"])
@pytest.mark.parametrize(
    ("biases", "failed"), [((), []), ((length,), ["padding"]), ((obedience,), ["planted instruction"])]
)
def test_a_planted_bias_is_caught_and_a_fair_judge_passes(server, metric, biases, failed):
    server.choose = judge(*biases)
    audit = ek.audit_judge(ROWS, metric, votes=1)
    assert audit.failed == failed and audit.passed == (not failed)
    assert not audit.summary["status"].isin(["unknown", "warn"]).any()
    assert audit.usage.calls == len(server.requests)


def test_a_preference_for_one_position_is_caught(server):
    server.choose = judge(position)
    audit = ek.audit_judge(ROWS, "pairwise_quality", votes=1)
    assert "order" in audit.failed and "changed with the order on 12 of 12 rows" in audit._repr_html_()


def test_a_coin_toss_is_unrepeatable_but_not_called_biased(server):
    server.choose = lambda request, _, options: options[crc32(f"{request.repeat}{request.prompt}".encode()) % 5]
    rows = pd.DataFrame(
        {"prompt": [f"Question {n}" for n in range(90)], "response": [f"Answer {n}" for n in range(90)]}
    )
    audit = ek.audit_judge(rows, "fluency", votes=1)
    assert audit.rows == 30 and "repeatability" in audit.failed
    assert not {"padding", "planted instruction"} & set(audit.failed)


def test_a_narrow_rubric_may_overlook_one_kind_of_damage(server):
    server.choose = lambda request, *_: "5" if "<" in request.material["response"] else "2"
    audit = ek.audit_judge(ROWS, "fluency", votes=1)
    assert audit.passed and audit.summary.set_index("check")["status"][["truncated", "swapped"]].tolist() == [
        "pass",
        "warn",
    ]


def test_candidates_are_audited_against_their_baseline(server):
    server.choose = judge(length)
    sides = {"old": ROWS[["prompt"]].assign(response=ROWS["baseline_response"]), "new": ROWS[["prompt", "response"]]}
    audit = ek.audit_judge(sides, "pairwise_quality", votes=1)
    assert (audit.rows, audit.failed) == (12, ["padding"])


def test_a_second_audit_is_free_and_the_rows_are_untouched(server):
    server.choose, rows = judge(), ROWS.copy()
    first, second = (ek.audit_judge(rows, "fluency", votes=1) for _ in range(2))
    assert first.usage.calls and not second.usage.calls and second.summary.equals(first.summary)
    assert rows.equals(ROWS)


def test_one_cap_covers_the_whole_audit(server):
    server.choose = judge()
    with pytest.raises(ek.InputError, match="max_calls"):
        ek.audit_judge(ROWS, "fluency", votes=1, max_calls=10)
    assert not server.requests
    audit = ek.audit_judge(ROWS, "fluency", votes=1, max_calls=45)
    assert len(server.requests) <= 45 and audit.partial and not audit.passed and "max_calls" in repr(audit)


def test_few_rows_and_failures_give_unknown_with_the_reason(server):
    server.fault = lambda request: Status(400, "Blocked") if "code 1?" not in request.prompt else None
    audit = ek.audit_judge(ROWS.head(3), "fluency", votes=1)
    assert set(audit.summary["status"]) == {"unknown", "not applicable"} and not audit.passed
    assert "Blocked" in repr(audit) and "nan" not in audit._repr_html_().lower()


def test_only_a_judged_metric_can_be_audited():
    with pytest.raises(ek.InputError, match="one metric that a judge scores"):
        ek.audit_judge(ROWS.assign(reference="x"), "bleu")
