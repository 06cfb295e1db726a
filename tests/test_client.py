"""Each way that the Vertex AI SDK's guide uses its client, in our own examples."""

import sys

import pandas as pd
import pytest

import evalkit as ek
from evalkit import types
from tests.servers import CHECKLIST, KEY

FRAME = pd.DataFrame(
    {
        "prompt": ["When do you open?", "Do you deliver?"],
        "context": ["We open at nine.", "We deliver on Fridays."],
        "response": ["We open at nine.", "Never."],
        "reference": ["We open at nine.", "On Fridays."],
    }
)
DATASET = types.EvaluationDataset(eval_dataset_df=FRAME, candidate_name="shop_bot")
RUBRIC = types.MetricPromptBuilder(
    instruction="Rate the courtesy.", criteria={"Tone": "Friendly."}, rating_scores={"2": "Warm.", "1": "Curt."}
)
SAME = "def evaluate(instance):\n    return float(instance['response'] == instance['reference'])"


@pytest.fixture
def evals(server):
    server.choose = lambda request, item, options: options[0 if request.material["response"] == "Never." else -1]
    return ek.Client(votes=1).evals


@pytest.mark.parametrize(
    ("metrics", "means"),
    [
        (None, {"general_quality": 0.5}),
        ([types.RubricMetric.GENERAL_QUALITY], {"general_quality": 0.5}),
        (
            [types.RubricMetric.TEXT_QUALITY, types.RubricMetric.INSTRUCTION_FOLLOWING],
            {"text_quality": 0.5, "instruction_following": 0.5},
        ),
        (
            [types.RubricMetric.SAFETY, types.RubricMetric.GROUNDING, "FLUENCY"],
            {"safety": 0.5, "grounding": 0.5, "fluency": 3},
        ),
        ([types.LLMMetric(name="courtesy", prompt_template=RUBRIC)], {"courtesy": 1.5}),
        ([types.Metric(name="rouge_l"), types.Metric(name="exact_match")], {"rouge_l": 0.5, "exact_match": 0.5}),
        (
            [
                types.Metric(
                    name="hours", custom_function=lambda row: {"score": "nine" in row.get("response", "").lower()}
                )
            ],
            {"hours": 0.5},
        ),
        pytest.param(
            [types.Metric(name="same", remote_custom_function=SAME)],
            {"same": 0.5},
            marks=pytest.mark.skipif(sys.platform != "linux", reason="The sandbox needs Linux."),
        ),
    ],
)
def test_evaluate(evals, metrics, means):
    result = evals.evaluate(dataset=DATASET, metrics=metrics)
    assert {line.metric_name: line.mean_score for line in result.summary_metrics} == means


def test_generated_rubrics_and_guidelines(evals, capsys):
    stored = evals.generate_rubrics(
        src=FRAME, rubric_group_name="shop", predefined_spec_name=types.RubricMetric.GENERAL_QUALITY
    )
    stored.show()
    assert "Do you deliver?" in capsys.readouterr().out
    stored.eval_dataset_df["rubric_groups"][1]["shop"].pop()
    metric = types.RubricMetric.GENERAL_QUALITY(
        rubric_group_name="shop", metric_spec_parameters={"guidelines": "Is kind."}
    )
    case = evals.evaluate(dataset=stored, metrics=[metric]).eval_case_results[1]
    verdicts = case.response_candidate_results[0].metric_results["general_quality"].rubric_verdicts
    assert [(each.evaluated_rubric.content.property.description, each.verdict) for each in verdicts] == [
        (CHECKLIST[0], False),
        ("Is kind.", False),
    ]


def test_candidates_are_paired_by_input_and_never_pooled(evals):
    rows = [{"prompt": prompt, "response": "x" * size} for prompt, size in zip("abcd", (1, 2, 3, 4), strict=True)]
    others = [{"prompt": "d", "response": None}, *({"prompt": prompt, "response": "xx"} for prompt in "cba")]
    size = types.Metric(name="size", custom_function=lambda row: len(row["response"]), best=1)
    result = evals.evaluate(dataset=[{"eval_dataset_df": rows}, {"eval_dataset_df": others}], metrics=[size])
    assert [(line.mean_score, line.num_cases_valid, line.num_cases_error) for line in result.summary_metrics] == [
        (2.5, 4, 0),
        (2, 3, 1),
    ]
    cases = [
        [each.metric_results["size"] for each in case.response_candidate_results] for case in result.eval_case_results
    ]
    assert [[each.score for each in case] for case in cases] == [[1, 2], [2, 2], [3, 2], [4, None]]
    assert "missing" in cases[3][1].error_message
    assert result.win_rates == {"size": {"win_rates": [1 / 3, 1 / 3], "tie_rate": 1 / 3}}


def test_a_key_selects_gemini_for_judging_and_inference(server):
    evals = ek.Client(api_key=KEY + "-own", votes=1).evals
    config = {"prompt_template": "Q: {prompt}", "generate_content_config": {"max_output_tokens": 300, "top_k": 2}}
    answered = evals.run_inference(model="gemini-2.5-flash", src=FRAME[["prompt"]], config=config)
    request = server.requests[0]
    assert "gemini-2.5-flash" in request.path and "Q: " in request.prompt
    assert request.body["generationConfig"].items() >= {"maxOutputTokens": 300, "topK": 2}.items()
    assert evals.evaluate(dataset=answered, metrics=["fluency"]).judge == "gemini/gemini-flash-latest"
    assert all(KEY + "-own" in request.headers.values() for request in server.requests)


@pytest.mark.parametrize(
    "attempt",
    [
        lambda evals: ek.Client(http_options={"timeout": 5}),
        lambda evals: ek.Client(location="us-central1"),
        lambda evals: ek.Client(debug_config={}),
        lambda evals: evals.evaluate(dataset=FRAME, config={"dest": "gs://bucket"}),
        lambda evals: evals.evaluate(dataset=FRAME, agent_info={"name": "a"}),
        lambda evals: evals.generate_rubrics(src=FRAME, rubric_group_name="g", rubric_content_type="PROPERTY"),
        lambda evals: evals.run_inference(src=FRAME, agent="projects/a"),
        lambda evals: evals.run_inference(FRAME, "openai/a", config={"generate_content_config": {"top_k": 1}}),
        lambda evals: types.RubricMetric.SAFETY(version="v3"),
        lambda evals: types.RubricMetric.SAFETY(judge_model_sampling_count=4),
        lambda evals: types.RubricMetric.GENERAL_QUALITY(metric_spec_parameters={"guidlines": "Is kind."}),
        lambda evals: types.RubricMetric.GECKO_TEXT2IMAGE,
    ],
)
def test_an_option_that_is_not_honoured_raises(attempt, evals, server):
    with pytest.raises(ek.InputError):
        attempt(evals)
    assert not server.requests
