"""What a reader gets: the saved output, an exported notebook and the report, all with no kernel or network."""

import json

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import evalkit as ek
from tests.browser import offline_page
from tests.servers import Status


def test_an_executed_and_exported_notebook_shows_its_result(server, page, tmp_path):
    cells = ["import evalkit as ek\nbench = ek.Workbench(ek.example('support'))\nbench", "bench.run();"]
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(book, kernel_name="python3", resources={"metadata": {"path": tmp_path}}).execute()
    # A code host refuses widget state that lacks this key, and a file that is too large.
    assert all("state" in saved for saved in book.metadata.get("widgets", {}).values())
    assert len(nbformat.writes(book).encode()) < 300_000
    page.set_content(HTMLExporter().from_notebook_node(book)[0], wait_until="domcontentloaded")
    expect(page.locator(".ek-mean:visible")).to_have_text("1.000")


def test_a_report_filters_sorts_and_pages(page, tmp_path):
    rows = {
        name: [
            {"id": n, "response": f"case {n} & <{name}>", "reference": f"case {n} & <{name}>" if n % step else "no"}
            for n in range(300)
        ]
        for name, step in (("old", 2), ("new", 100))
    }
    rows["new"][1]["response"] = None
    ek.evaluate(rows, "exact_match").to_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    status = page.get_by_role("status")
    page.get_by_role("button", name="Next").click()
    expect(status).to_have_text("26–50 of 600")
    page.get_by_label("Candidate").select_option(label="new")
    page.get_by_label("Sort").select_option(label="worst first")
    assert page.locator(".ek-index").all_inner_texts()[:4] == ["300", "400", "500", "302"]
    for show, count in (("below the best score", 3), ("failed", 1)):
        page.get_by_label("Show").select_option(label=show)
        expect(status).to_have_text(f"1–{count} of {count}")
    page.get_by_label("Show").select_option(label="all rows")
    page.get_by_label("Search").fill("CASE 299 & <new>")
    expect(page.locator(".ek-index")).to_have_text(["599"])
    assert (page.errors, page.requests) == ([], [])


def test_a_report_of_too_many_rows_lists_the_worst(monkeypatch):
    monkeypatch.setattr("evalkit.results.view.REPORT_ROWS", 2)
    html = ek.evaluate(
        [{"response": f"<{n}>", "reference": f"<{n - n % 2}>"} for n in range(5)], "exact_match"
    ).to_html()
    assert [n for n in range(5) if f'ek-index">{n}<' in html] == [1, 3]
    assert "leaves out 3 rows" in html


def test_a_report_reads_without_scripts(browser, tmp_path):
    ek.evaluate([{"response": "Lima", "reference": "Cusco"}], "exact_match").to_html(tmp_path / "report.html")
    with offline_page(browser, java_script_enabled=False) as page:
        page.goto((tmp_path / "report.html").as_uri())
        page.locator("summary.ek-head").click()
        expect(page.locator(".ek-body")).to_contain_text("Cusco")


@pytest.mark.parametrize("view", ["_repr_html_", "to_html"])
def test_hostile_text_stays_text(view, server, page, hostile):
    server.write = lambda request: [hostile]
    server.choose = lambda request, item, options: options[0]
    server.fault = lambda request: Status(400, hostile) if "Fails." in request.prompt else None
    texts = dict.fromkeys(("prompt", "context", "reference", "system"), hostile)
    rows = [{**texts, "response": f"{hostile}\n\n{ending}"} for ending in ("</script></style></details>", "Fails.")]
    result = ek.evaluate({hostile: rows, "b": rows}, ["general_quality", "grounding", "rouge_1", "pairwise_quality"])
    page.set_content(getattr(result, view)())
    assert page.locator(".ek img, .ek iframe, .injected, a[href^=javascript]").count() == 0
    assert (page.evaluate("window.hit"), page.errors, page.requests) == (None, [], [])
    expect(page.locator(".ek-result")).to_have_count(4)
    expect(page.locator(".ek-body").first).to_contain_text("<script>window.hit=1</script>")


def test_right_to_left_text_runs_right_to_left(page):
    arabic = "- عاصمة فرنسا هي باريس.\n- وهي **أكبر** مدنها."
    page.set_content(ek.evaluate([{"response": arabic, "reference": "Paris, עיר הבירה"}], "rouge_1")._repr_html_())
    page.locator("summary.ek-head").click()
    directions = [
        page.locator(each).first.evaluate("e => getComputedStyle(e).direction") for each in ("li", ".ek-plain")
    ]
    assert directions == ["rtl", "ltr"]


def added_to_notebook(result):
    output = nbformat.v4.new_output("display_data", {"text/html": result._repr_html_(), "text/plain": repr(result)})
    return len(nbformat.writes(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])])).encode())


@pytest.mark.parametrize(
    ("rows", "candidates", "text"),
    [(20_000, 1, "plain words"), (60, 1, '긴 "답변" <b>\n' * 3000), (60, 1, "- a\n" * 2000), (1200, 300, "x")],
    ids=["many rows", "long texts", "dense markdown", "many candidates"],
)
def test_a_saved_result_is_small_and_says_what_it_leaves_out(rows, candidates, text):
    numbers = np.arange(rows)
    frame = pd.DataFrame({"id": numbers // candidates, "candidate": numbers % candidates, "response": text})
    result = ek.evaluate(frame.assign(reference="no"), ["exact_match", "token_f1", "contains"], progress=False)
    html = result._repr_html_()
    shown = html.count("ek-result")
    assert added_to_notebook(result) < 300_000
    assert shown > 0
    assert f"leaves out {rows - shown:,} rows" in html


def test_only_columns_that_were_used_or_asked_for_are_shared():
    frame = pd.DataFrame({"response": ["Lima"], "reference": "Cusco", "email": "a@example.com"}, index=["Ana's row"])
    result = ek.evaluate(frame, "exact_match")
    for html in (result._repr_html_(), result.to_html()):
        assert "Cusco" in html
        assert "example.com" not in html
        assert "Ana" not in html
    assert "a@example.com" in result.to_html(columns=["email"])
    assert "Cusco" not in result.to_html(
        rows=False, extras=[ek.compare(result, ek.evaluate(frame.assign(response="Cusco"), "exact_match"))]
    )
    with pytest.raises(ek.InputError, match="Did you mean 'email'"):
        result.to_html(columns=["emial"])
    with pytest.raises(ek.InputError, match="not DataFrame"):
        result.to_html(extras=[frame])


def test_half_an_emoji_can_be_saved(tmp_path):
    cut_off = json.loads('"smile \\ud83d"')
    ek.evaluate([{"response": cut_off}], lambda row: {"score": 1, "explanation": cut_off}).to_html(tmp_path / "r.html")
    assert "smile" in (tmp_path / "r.html").read_text("utf-8")
