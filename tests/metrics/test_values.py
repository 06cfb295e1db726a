"""Metrics are immutable values that check themselves and round-trip through YAML."""

import pickle
from pathlib import Path

import pytest

import evalkit as ek
from evalkit import types

ROWS = [{"prompt": "Say hello.", "response": "Hello.", "reference": "Hello."}]


def simplicity(**changes):
    parts = {
        "instruction": "아이가 읽기 쉬운지 평가하세요.",
        "criteria": {"Words": "Everyday words: no {jargon}.", "Length": "Short."},
        "rating_scores": {3: "Easy.", 2: "Hard in places.", 1: "Hard."},
    }
    return types.LLMMetric(name="simplicity", prompt_template=types.MetricPromptBuilder(**parts | changes))


@pytest.mark.parametrize(
    "metric",
    [
        simplicity(),
        simplicity(few_shot_examples=["no: yes\n- 1"], inputs=["response", "topic?"]),
        types.Metric(name="GENERAL_QUALITY", guidelines="Stays polite.\nNames no rival."),
        types.Metric(name="grounding", strict=True),
        types.Metric(name="pairwise_quality", language="Korean"),
        types.Metric(name="own", prompt_template="Rate {response}.\n0: bad\n1: good"),
    ],
    ids=lambda metric: metric.name,
)
def test_round_trips(metric, tmp_path):
    metric.save(tmp_path / "metric.yaml")
    for copy in (types.Metric.load(tmp_path / "metric.yaml"), pickle.loads(pickle.dumps(metric))):
        assert copy == metric
        assert (type(copy), hash(copy), copy.signature) == (type(metric), hash(metric), metric.signature)


def test_format_1_keeps_opening():
    assert types.Metric.load(Path(__file__).parent.parent / "stored" / "metric-1.yaml") == simplicity()


def test_signature_follows_what_can_change_scores():
    metric = simplicity()
    assert metric.replace(name="other", description="Words.").signature == metric.signature
    edited = [simplicity(criteria={"Words": "Short words."}), metric(guidelines="Be strict."), metric(language="Thai")]
    assert len({each.signature for each in [metric, *edited]}) == 4


def test_cannot_be_changed_in_place():
    with pytest.raises(ValueError, match="frozen"):
        simplicity().name = "other"


def test_vertex_spelling_of_guidelines():
    vertex = types.Metric(name="general_quality", metric_spec_parameters={"guidelines": "Stays polite."})
    assert vertex == types.Metric(name="general_quality", guidelines=["Stays polite."])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: types.Metric(name="groundng"), "Did you mean 'grounding'"),
        (lambda: types.Metric(name="grounding", strikt=True), "Did you mean 'strict'"),
        (lambda: simplicity(criteria={}), "at least one criterion"),
        (lambda: simplicity(rating_scores={"good": "Good.", "bad": "Bad."}), "must be a number"),
        (lambda: simplicity(rating_scores={"1": "a", "1.0": "b"}), "only once"),
        (lambda: simplicity(rating_scores={}), "needs a scale"),
        (lambda: simplicity().replace(best=7), "not on the scale"),
        (lambda: simplicity().replace(name="a/b"), "no '/'"),
        (lambda: types.LLMMetric(name="own", prompt_template="Rate {response}."), "rating_scores="),
        (lambda: types.PairwiseMetric(name="own", prompt_template=simplicity().prompt_template), "no rating_scores"),
    ],
)
def test_bad_definitions_say_how_to_fix_them(build, message):
    with pytest.raises(ek.InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("text", "message"),
    [("format: 2\nname: x", "Upgrade"), ("name: [", "not valid YAML"), ("- a", "must hold"), ("kind: ratng", "rating")],
)
def test_bad_files_are_refused(text, message, tmp_path):
    (tmp_path / "metric.yaml").write_text(text)
    with pytest.raises(ek.InputError, match=message):
        ek.evaluate(ROWS, [tmp_path / "metric.yaml"])


def test_one_name_twice_is_refused_but_a_bundle_may_overlap(server):
    with pytest.raises(ek.InputError, match="Two metrics are named 'general_quality'"):
        ek.evaluate(ROWS, ["general_quality", types.Metric(name="general_quality", guidelines="Be brief.")])
    assert not server.requests
    assert len(ek.evaluate(ROWS, ["bleu", "text_generation_similarity"]).summary) == 6
