import json

from playwright.sync_api import expect

import evalkit as ek

SETUP = """
import evalkit as ek
from evalkit import types
rows = [{"prompt": f"Question {n}?", "response": "Fine." if n % 2 else "So rude."} for n in range(40)]
rubric = types.MetricPromptBuilder(criteria={"Truth": "Is right."}, rating_scores={1: "Bad.", 2: "So-so.", 3: "Good."})
metric = types.LLMMetric(name="good", prompt_template=rubric)
result, labels = ek.evaluate(rows, metric, votes=1, progress=False), ek.Labels("labels.jsonl")
"""


def test_labelling_by_key_is_blind_saved_at_once_and_can_be_undone(notebook):
    opened = notebook(SETUP, "ek.panels.LabelPanel(result, labels)")
    panel, keyboard = opened.output(1), opened.page.keyboard
    done, shown = panel.locator(".ek-labelled"), panel.locator(".ek-to-label")
    expect(done).to_have_text("0 labelled")
    expect(panel.locator(".ek-verdict")).to_have_count(0)

    panel.get_by_placeholder("Optional note").fill("2 curt")
    panel.get_by_role("button", name="1", exact=True).click()
    expect(done).to_have_text("1 labelled")
    expect(panel.locator(".ek-revealed .ek-verdict .ek-pill")).to_have_text("3")
    second = shown.text_content()
    keyboard.press("2")
    expect(panel.locator(".ek-revealed .ek-pill").first).to_have_text("2")
    lines = map(json.loads, (opened.folder / "labels.jsonl").read_text().splitlines())
    assert [(each["label"], each["note"], each["sample"]) for each in lines] == [
        (1, "2 curt", "audit"),
        (2, "", "audit"),
    ]

    keyboard.press("u")
    expect(done).to_have_text("1 labelled")
    expect(shown).to_have_text(second)
    keyboard.press("s")
    expect(shown).not_to_have_text(second)
    assert opened.python("print(len(labels))") == "1"


def test_the_trust_panel_measures_versions_audits_and_hands_over_an_edit(notebook, judge):
    judge.write = lambda request: ["Is never impolite."]
    judge.choose = lambda request, item, options: options[
        0 if "rude" in request.material.get("response", "") and "impolite" in request.prompt else -1
    ]
    opened = notebook(
        SETUP,
        """
for sample in ("audit", "tuning"):
    for row in labels.queue(result, sample=sample)[:14]:
        labels.add(result, row, 3 if row % 2 else 1, sample=sample)
taken, versions = [], {1: metric, 2: metric.replace(guidelines="Is never impolite.")}
ek.panels.TrustPanel(result, labels, versions=lambda name: versions, on_apply=taken.append, votes=1)
""",
    )
    panel = opened.output(1).locator(".ek-panel")
    expect(panel).to_contain_text("against 14 labels")
    panel.get_by_role("button", name="Score every version").click()
    expect(panel.locator(".ek-versions .ek-row").last).to_contain_text("100%")
    panel.get_by_role("button", name="Audit the judge").click()
    expect(panel).to_contain_text("The judge failed 2 checks: truncated, swapped.")
    panel.get_by_role("button", name="Suggest rubric edits").click()
    expect(panel.locator(".ek-edit")).to_contain_text("+- Is never impolite.")
    assert opened.python("print(taken)") == "[]"
    panel.get_by_role("button", name="Put in the editor").click()
    assert opened.python("print(taken == [versions[2]])") == "True"


def views(panel):
    return "".join(child.html for child in panel.children if hasattr(child, "html"))


def test_nothing_gives_the_judges_verdict_away(server):
    server.choose = lambda request, item, options: "unsupported"
    result = ek.evaluate([{"context": "Cats purr.", "response": "Dogs purr."}], "grounding", votes=1)
    assert 'ek-unsupported"' in result._repr_html_()
    html = views(ek.panels.LabelPanel(result, "labels.jsonl"))
    assert "Dogs purr." in html and "unsupported" not in html


def test_a_pair_is_shown_unnamed_and_its_label_goes_to_the_right_side(server):
    rows = [{"prompt": f"Q{n}", "response": f"Ours {n}", "baseline_response": "Theirs"} for n in range(8)]
    result = ek.evaluate(rows, "pairwise_quality", votes=1)
    panel, places = ek.panels.LabelPanel(result, "labels.jsonl"), set()
    for _ in rows:
        card = panel.children[3].html
        assert "Baseline" not in card
        places.add(place := "0" if card.index("Ours") < card.index("Theirs") else "2")
        panel.children[-1]._handle_custom_msg({"action": "choose", "arguments": [place]}, [])
    assert places == {"0", "2"} and panel.labels.match(result)["label"].eq(1).all()
