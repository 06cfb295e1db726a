"""The workbench in real JupyterLab and Notebook 7, used as a person would use it."""

import csv
import itertools
import json
import re
import shutil
import time

from playwright.sync_api import expect

import evalkit as ek
from tests.servers import Status

DATA = """import evalkit as ek, pandas as pd
df = pd.DataFrame({
    "topic": ["gears", "brakes"] * 15,
    "query": [f"Question {n}?" for n in range(30)],
    "output": [f"Answer {n} is {'about the derailleur' if n % 3 == 0 else 'plain'}." for n in range(30)],
    "email": [f"private-{n}@example.com" for n in range(30)],
})"""
BENCH = "bench = ek.Workbench(df)\nbench"


def dislikes_jargon(request, item, options):
    return "2" if "No jargon" in request.prompt and "derailleur" in request.material["response"] else options[-1]


def press(output, name):
    output.get_by_role("button", name=name).click()


def open_tab(output, name):
    tab = output.get_by_role("tab", name=name)
    tab.click()
    expect(tab).to_have_attribute("aria-selected", "true")


def visible(output, selector):
    return output.locator(f"{selector}:visible")


def test_the_whole_loop(notebook, judge, jupyter):
    judge.choose = dislikes_jargon
    book = notebook(DATA, BENCH)
    out = book.output(1)

    # Pick
    expect(out.locator(".ek-role")).to_have_text(["prompt: query", "response: output"])
    expect(out.get_by_role("checkbox", name="rouge_l", exact=True)).to_be_disabled()
    expect(out.locator("[data-id=rouge_l]")).to_contain_text("Needs a column: reference")
    out.get_by_role("checkbox", name="general_quality", exact=True).click()
    out.get_by_role("checkbox", name="fluency", exact=True).click()
    expect(out.get_by_role("button", name="Run all")).to_contain_text("~90 calls")
    assert judge.requests == []

    # Run
    press(out, "Try 20 rows")
    expect(out).to_contain_text("Done: 20 rows")
    expect(out.get_by_role("button", name="Run all")).to_contain_text("~30 calls")
    press(out, "Run all")
    expect(out).to_contain_text("Done: 30 rows")
    expect(visible(out, ".ek-mean")).to_have_text("5.00")
    assert len(judge.requests) == 90

    # Edit, with the prompt in view
    press(out, "Prompt")
    out.get_by_label("Criterion 1", exact=True).fill("No jargon.")
    expect(out.locator(".ek-prompt")).to_contain_text("No jargon.")
    previewed = out.locator(".ek-prompt").text_content()
    expect(out).to_contain_text("edited, not run yet")

    # Run again, and see the changes
    press(out, "Run all")
    press(out, "10 of 30 rows changed since version 1")
    assert previewed in [request.prompt for request in judge.requests]
    expect(visible(out, ".ek-diff ins")).to_have_text("No jargon.")
    verdicts = visible(out, ".ek-verdict")
    expect(verdicts).to_have_text(
        [re.compile(r"Before\s*5.*reason for 5", re.S), re.compile(r"Now\s*2.*reason for 2", re.S)]
    )
    judge.choose = lambda request, *rest: "4" if "Answer 1 " in request.prompt else dislikes_jargon(request, *rest)
    press(out, "Is it noise?")
    expect(out.locator(".ek-noise")).to_contain_text("changed 1 of 30 rows")

    # Restore, both ways, with no call
    calls = len(judge.requests)
    open_tab(out, "Summary")
    press(out, "Versions")
    press(out, "Restore version 1")
    expect(visible(out, ".ek-mean")).to_have_text("5.00")
    expect(out.get_by_label("Criterion 1", exact=True)).not_to_have_value("No jargon.")
    press(out, "Go to version 2")
    expect(visible(out, ".ek-mean")).to_have_text("4.00")

    # Export
    open_tab(out, "Export")
    code = out.locator(".ek-python").text_content()
    assert book.python(f"{code}\nprint(result.table.equals(bench.result.table))") == "True"
    for name in ("YAML", "CSV", "HTML"):
        press(out, f"as {name}")
    expect(out.get_by_text("Saved evalkit-workspace/exports/")).to_have_count(3)
    exports = book.folder / "evalkit-workspace/exports"
    assert "No jargon." in ek.types.Metric.load(exports / "fluency.yaml").prompt_template.criteria.values()
    with (exports / "table.csv").open(encoding="utf-8-sig", newline="") as table:
        assert [row["fluency/score"] for row in csv.DictReader(table)] == ["2.0", "5.0", "5.0"] * 10
    assert "derailleur" in (exports / "report.html").read_text("utf-8")

    # Save
    saved = book.save()
    assert "widgets" not in saved.metadata
    assert "private-" not in json.dumps(saved.cells[1])
    shutil.copy(book.file, sent := book.folder / "sent.ipynb")

    # Restart
    book.restart()
    book.python("import os; os.environ['EVALKIT_CACHE_DIR'] = os.path.abspath('cache')")
    book.run_all()
    expect(out).to_contain_text("Brought back from the cache")
    expect(out).to_contain_text("10 of 30 rows changed since version 1")
    expect(out.get_by_label("Criterion 1", exact=True)).to_have_value("No jargon.")
    expect(visible(out, ".ek-mean")).to_have_text("4.00")
    assert len(judge.requests) == calls

    # Reopen with no kernel: as its author, who trusts it, and as a colleague, who does not
    saved.cells[0].source += "\n# Any change breaks the signature."
    (untrusted := book.folder / "received.ipynb").write_text(json.dumps(saved))
    for file, trusted in ((sent, True), (untrusted, False)):
        with jupyter.reopen(file, kernel=False) as reader:
            assert reader.page.evaluate("jupyterapp.shell.currentWidget.model.cells.get(1).trusted") is trusted
            expect(visible(reader.output(1), ".ek-mean")).to_have_text("4.00")
            expect(reader.output(1)).to_contain_text("fluency version 2")
            visible(reader.output(1), "summary.ek-head").first.click()
            expect(visible(reader.output(1), ".ek-verdict")).to_contain_text("Scripted reason for 2.")
            assert visible(reader.output(1), ".ek-bar").nth(4).bounding_box()["height"] > 30


def test_a_run_streams_stops_and_reports_its_errors(notebook, judge):
    judge.latency = 0.15
    book = notebook(DATA, "bench = ek.Workbench(df, 'fluency', concurrency=2)\nbench")
    out = book.output(1)
    press(out, "Run all")
    expect(out).to_contain_text("not reached")
    assert book.python("print(6 * 7)") == "42"
    press(out, "Stop")
    expect(out.get_by_role("alert")).to_contain_text("The result is partial")
    assert 0 < int(book.python("print(bench.result.summary['scored'].item())")) < 30

    # Running the cell again leaves no run behind, paying unseen.
    press(out, "Run all")
    expect(out.get_by_role("progressbar")).not_to_have_attribute("aria-valuenow", "0")
    book.python("old = bench")
    book.run_cell(1)
    while book.python("print(old._bar.busy)") == "True":
        time.sleep(0.1)
    assert book.python("print(old.result.partial)") == "True"

    judge.latency, judge.fault = 0, lambda request: Status(401, "That key is not valid")
    press(out, "Check")
    expect(out.locator(".ek-toolbar").get_by_role("alert")).to_contain_text("401")
    out.get_by_label("Guidelines").fill("Something new to ask.")
    press(out, "Run all")
    expect(out.get_by_role("alert").filter(has_text="401")).to_have_count(2)
    judge.fault = None
    press(out, "Check")
    expect(out).to_contain_text("openai/scripted answered in")

    # What is typed while another cell runs reaches the run that is asked for after it.
    kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
    book.page.evaluate(f"void {kernel}.requestExecute({{code: 'import time; time.sleep(2)'}})")
    out.get_by_label("Guidelines").press_sequentially(" Really.")
    press(out, "Run all")
    expect(out).to_contain_text("Done: 30 rows")
    assert "Really." in book.python("print(bench.result.records['fluency'].spec['guidelines'])")


def test_writing_a_rubric_and_a_checklist(notebook, judge):
    judge.choose = lambda request, item, options: "no" if "rhyme" in item else options[-1]
    book = notebook(DATA, "bench = ek.Workbench(df, sample=4)\nbench")
    out = book.output(1)

    press(out, "Checklists")
    press(out, "Write this checklist")
    expect(out.get_by_label("Item 1", exact=True)).to_have_value("Answers the question.")
    out.get_by_label("Item 2", exact=True).fill("Has a rhyme.")
    expect(out).to_contain_text("Edited so far: 1 prompt")

    press(out, "New rubric")
    expect(visible(out, ".ek-problem")).to_have_text("Give at least one criterion.")
    expect(out.get_by_role("button", name="Run all")).to_be_disabled()
    out.get_by_label("Criterion 1 name").fill("Tone")
    expect(visible(out, ".ek-problem")).to_contain_text("Say what 'Tone' asks")
    out.get_by_label("Criterion 1", exact=True).fill("Is warm.")
    press(out, "Add criterion")
    out.get_by_label("Criterion 2 name").fill("Tone")
    expect(visible(out, ".ek-problem")).to_contain_text("'Tone' appears twice")
    out.get_by_label("Criterion 2 name").fill("길이")
    out.get_by_label("Criterion 2", exact=True).fill("짧다. {braces} stay")
    press(out, "Move criterion 2 up")
    out.get_by_label("Score 1 number").fill("top")
    expect(visible(out, ".ek-problem")).to_contain_text("must be a number")
    press(out, "Remove score 1")
    press(out, "Add example")
    out.get_by_label("Example 1", exact=True).fill("'Cheers!' earns a 4.")
    name = out.get_by_label("Name", exact=True)
    name.fill("fluency")
    name.blur()
    expect(visible(out, ".ek-problem")).to_contain_text("Another metric is called")
    name.fill("warmth")
    name.blur()
    expect(out.get_by_role("tab", name="warmth")).to_be_visible()
    press(out, "Copy")
    expect(out.get_by_role("tab", name="my_warmth")).to_be_visible()

    press(out, "Run all")
    expect(out).to_contain_text("Done: 4 rows")
    assert book.python("print(sorted(bench.result.table['general_quality/score']))") == "[0.5, 1.0, 1.0, 1.0]"
    rubric = ek.Workspace(book.folder / "evalkit-workspace").versions("warmth")[0].metric.prompt_template
    assert list(rubric.criteria.items()) == [("길이", "짧다. {braces} stay"), ("Tone", "Is warm.")]
    assert (list(rubric.rating_scores), rubric.few_shot_examples) == (list("4321"), ("'Cheers!' earns a 4.",))
    assert book.python("exec(bench.to_code()); print(result.table.equals(bench.result.table))") == "True"

    # A corrected role is used at once, and is there in the next session.
    press(out, "Columns")
    out.get_by_label("reference", exact=True).select_option("topic")
    expect(out.get_by_role("checkbox", name="rouge_l", exact=True)).to_be_enabled()
    out.get_by_role("checkbox", name="text_generation_similarity").click()
    press(out, "Run all")
    expect(visible(out, ".ek-metric")).to_have_count(9)
    assert '"reference": "topic"' in book.python("print(ek.Workbench(df).to_code())")


def test_reading_rows_by_keyboard_in_a_narrow_cell(notebook, judge):
    votes = itertools.count()

    def choose(request, item, options):
        unsure = "Answer 4 " in request.prompt and next(votes) < 2
        return "1" if unsure else "2" if "derailleur" in request.material["response"] else "5"

    judge.choose = choose
    judge.fault = lambda request: Status(400, "Unreadable row") if "Answer 7 " in request.prompt else None
    book = notebook(DATA, "bench = ek.Workbench(df, 'fluency')\nbench.run()\nbench")
    out = book.output(1)
    out.locator(".ek-bench").evaluate("bench => bench.style.width = '720px'")
    count, labels = visible(out, ".ek-count"), visible(out, ".ek-index")

    out.get_by_role("button", name="2: 10 rows").press("Enter")
    expect(count).to_have_text("10 of 30 rows")
    expect(labels).to_have_text([str(n) for n in range(0, 30, 3)])
    out.get_by_label("Column", exact=True).select_option("topic")
    out.get_by_label("Value").select_option("brakes")
    expect(labels).to_have_text(["3", "9", "15", "21", "27"])
    press(out, "Clear filters")
    expect(count).to_have_text("30 rows")
    out.get_by_role("button", name="Next").press("Space")
    expect(out).to_contain_text("16–30 of 30")
    expect(out.get_by_role("button", name="Next")).to_be_focused()
    for key, failed_or_unsure in (("f", "7"), ("ArrowUp", "4")):
        out.get_by_label("Show", exact=True).press(key)
        expect(labels).to_have_text([failed_or_unsure])
    visible(out, "summary.ek-head").press("Enter")
    expect(visible(out, ".ek-verdict")).to_contain_text("3 of 5 votes")
    press(out, "See the judge's prompt")
    expect(out.locator(".ek-prompt")).to_contain_text("Answer 4 is plain.")
    out.get_by_label("Show", exact=True).select_option("all rows")
    out.get_by_label("Search").fill("ANSWER 2")
    out.get_by_label("Sort").select_option("best first")
    expect(labels).to_have_text(["2", "20", "22", "23", "25", "26", "28", "29", "21", "24", "27"])
    out.get_by_label("Column", exact=True).select_option("fluency/score")
    out.get_by_label("Matches").fill("< 3")
    expect(labels).to_have_text(["21", "24", "27"])

    out.get_by_role("tab", name="Rows").press("ArrowLeft")
    out.get_by_label("Slice by").select_option("topic")
    expect(visible(out, ".ek-slice")).to_have_text(
        [re.compile(r"brakes\s+3.93\s+14 rows, 1 failed"), re.compile(r"gears\s+4.00")]
    )
    visible(out, ".ek-slice").last.click()
    expect(count).to_have_text("15 of 30 rows")

    for name in ("Summary", "Rows", "Changes", "Compare", "Label", "Trust", "Export"):
        open_tab(out, name)
        expect(visible(out, "[role=alert]")).to_have_count(0)
        faults = out.locator(".ek-bench").evaluate(
            """bench => {
                const shown = selector => [...bench.querySelectorAll(selector)].filter(each => each.checkVisibility());
                const named = each => each.ariaLabel
                    || (each.matches("input, select, textarea") ? each.labels[0] : each)?.textContent.trim();
                const outside = each => each.getBoundingClientRect().right > bench.getBoundingClientRect().right + 1;
                return [...shown("input, select, textarea, button, [role=button]").filter(each => !named(each)),
                    ...shown("div, button, select").filter(outside)].map(each => each.outerHTML.slice(0, 200));
            }"""
        )
        assert faults == [], name


def test_hostile_text_stays_text_in_every_view(notebook, judge, hostile):
    judge.write = lambda request: [hostile]
    judge.choose = lambda request, item, options: options[0 if "second wording" in request.prompt else -1]
    judge.fault = lambda request: Status(400, hostile) if "Fails." in request.prompt else None
    cells = f"""import evalkit as ek, pandas as pd
bad = {hostile!r}
short = "<img src=x onerror=window.hit=1> $5 $6"
df = pd.DataFrame([
    {{"model": model, short: [short, "b"][n % 2], "prompt": f"{{n}} {{bad}}", "context": bad, "reference": bad,
      "history": [{{"role": "user", "content": bad}}], "response": f"{{bad}} {{model}}" + " Fails." * (n == 3)}}
    for model in (short, "plain", "third") for n in range(4)
])
rubric = ek.types.MetricPromptBuilder(instruction=bad, criteria={{short: bad}}, rating_scores={{"0": bad, "1": bad}})
own = ek.types.LLMMetric(name=short, description=bad, prompt_template=rubric)
others = [ek.types.Metric(name="general_quality", guidelines=short), "grounding", "pairwise_quality", "rouge_1"]
bench = ek.Workbench(df, [own, *others], votes=1)
bench.run()
bench.metrics = [own.replace(guidelines=[bad + " second wording"]), *others]
bench.run()
bench"""
    book = notebook(cells, "bench.result", "ek.panels.ComparePanel(bench.result)", "ek.panels.RubricEditor(own, df)")
    out = book.output(0)

    def check(area):
        assert (
            area.locator("img, script, iframe, mjx-container, .MathJax, a[href^=javascript], b.injected").count() == 0
        )
        assert book.page.evaluate("window.hit") is None

    for drawer in ("Prompt", "Versions"):
        press(out, drawer)
        expect(visible(out, ".ek-prompt" if drawer == "Prompt" else ".ek-diff")).to_contain_text("<script>")
        check(out)
    press(out, "Columns")
    out.get_by_label("Slice by").select_option(index=1)
    expect(visible(out, ".ek-slice-name").first).to_contain_text("<img")
    check(out)
    for name in ("Rows", "Changes", "Compare"):
        open_tab(out, name)
        if name != "Changes":  # There the first is open already.
            visible(out, "summary.ek-head").first.click()
        expect(visible(out, ".ek-body")).to_contain_text("<script>window.hit=1</script>")
        expect(visible(out, ".ek-body")).to_contain_text("$5 and $10")
        check(out)
    open_tab(out, "Export")
    assert book.python("exec(bench.to_code()); print(result.table.equals(bench.result.table))") == "True"
    for cell in range(4):
        expect(book.output(cell).locator(".ek:visible").first).to_be_visible()
        check(book.output(cell))


def test_comparing_candidates(notebook, judge):
    def longer_wins(request, item, options):
        first, second = (len(request.material[f"{place}_response"]) for place in ("first", "second"))
        return "first" if first >= second else "second"

    judge.choose = longer_wins
    cells = """import evalkit as ek
lengths = {"base": [5] * 8, "long": [9, 9, 9, 9, 9, 5, 1, 1], "short": [1] * 8}
rows = [
    {"id": f"{model}{n}", "model": model, "half": n // 4, "prompt": f"Question {n}", "response": "x" * length}
    for model, own in lengths.items() for n, length in enumerate(own)
]
ek.Workbench(rows, "pairwise_quality")"""
    out = notebook(cells).output()
    press(out, "Run all")
    expect(out).to_contain_text("Done: 24 rows")
    open_tab(out, "Compare")
    # Five wins and two losses. Equal lengths always go to the first place, which is a flip and so a tie.
    expect(visible(out, ".ek-big")).to_have_text(["69%", "62%", "12%", "25%", "12%"])
    visible(out, "select").last.select_option("half")
    expect(visible(out, ".ek-slice-mean")).to_have_text(["100%", "38%"])
    press(out, "base against short")
    expect(visible(out, ".ek-big").first).to_have_text("100%")
    press(out, "short against long")
    expect(out).to_contain_text("No judge saw these two together")
    expect(visible(out, ".ek-big")).to_have_text(["12%", "0%", "25%", "75%"])


def test_the_main_path_in_notebook_7(notebook, judge):
    judge.choose = dislikes_jargon
    book = notebook(DATA, "ek.Workbench(df, 'fluency')", app="notebook")
    out = book.output(1)
    press(out, "Run all")
    expect(visible(out, ".ek-mean")).to_have_text("5.00")
    out.get_by_label("Guidelines").fill("No jargon.")
    press(out, "Run all")
    expect(out).to_contain_text("10 of 30 rows changed since version 1")
    expect(visible(out, ".ek-mean")).to_have_text("4.00")
    assert "fluency version 2" in book.save().cells[1].outputs[1].data["text/html"]
