"""How quickly the notebook views answer, timed in Chromium from the click to the frame that shows its effect.

python -m benchmarks.workbench [--rows 100000]
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import evalkit as ek
from tests.browser import Jupyter, chromium, offline_page
from tests.servers import Server

# Runs `act`, and gives the milliseconds until a frame is painted in which `ready` holds.
_TIMED = """([act, ready]) => new Promise(resolve => {
    const $ = selector => [...document.querySelectorAll(selector)].find(each => each.offsetParent);
    const shown = () => $(".ek-count")?.closest(".ek-view").innerHTML;
    const set = (label, value) => {
        const labels = [...document.querySelectorAll("label")];
        const field = labels.find(each => each.textContent == label && each.offsetParent).control;
        field.value = value;
        for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, {bubbles: true}));
    };
    const before = shown(), began = performance.now();
    const look = () => eval(ready) ? setTimeout(() => resolve(performance.now() - began)) : requestAnimationFrame(look);
    eval(act);
    requestAnimationFrame(look);
})"""
_REDRAWN = "shown() != before"
_RUN_CELL = (
    "jupyterapp.shell.currentWidget.content.activeCellIndex = {}; jupyterapp.commands.execute('notebook:run-cell')"
)


def table(rows, words=60):
    """Distinct texts of random words, with Markdown in the responses."""
    random = np.random.default_rng(0)
    vocabulary = np.array(["".join(letters) for letters in random.choice(list("abcdefghilmnoprstu"), (5000, 6))])
    stock = [" ".join(line) for line in random.choice(vocabulary, (2000, words))]
    ours, theirs = random.integers(len(stock), size=(2, rows))
    return pd.DataFrame(
        {
            "topic": random.choice(["billing", "repairs", "returns", "delivery"], rows),
            "prompt": [f"Question {n}: {stock[each][:80]}?" for n, each in enumerate(ours)],
            "response": [f"**Answer {n}.**\n\n- {stock[each]}" for n, each in enumerate(ours)],
            "reference": [
                f"{stock[a][: n % 300]} {stock[b][:120]}" for n, (a, b) in enumerate(zip(ours, theirs, strict=True))
            ],
        }
    )


def report(label, milliseconds):
    worst = f"worst of {len(milliseconds)}: {max(milliseconds):,.0f}"
    print(f"{label:<46}{statistics.median(milliseconds):>8,.0f} ms   ({worst})")


def timed(notebook, act, ready=_REDRAWN):
    notebook.page.wait_for_timeout(150)
    return notebook.page.evaluate(_TIMED, [act, ready])


def first_paint(jupyter):
    cold, warm = [], []
    for _ in range(5):
        with jupyter.open(
            ["import evalkit as ek; df = ek.example()", "ek.Workbench(df)", "ek.Workbench(df)"]
        ) as notebook:
            notebook.run_cell(0)
            for cell, times in ((1, cold), (2, warm)):
                drawn = f"document.querySelectorAll('.ek-bench:has(.ek-choice):has(textarea) .ek-run').length == {cell}"
                times.append(timed(notebook, _RUN_CELL.format(cell), drawn))
                notebook.page.wait_for_timeout(1500)
    report("First paint, new kernel (imports included)", cold)
    report("First paint, second workbench", warm)


def browsing(jupyter, rows, folder):
    table(rows).to_parquet(folder / "rows.parquet")
    load = f"import evalkit as ek, pandas as pd; df = pd.read_parquet({json.dumps(str(folder / 'rows.parquet'))})"
    with jupyter.open([load, "bench = ek.Workbench(df, 'rouge_1'); bench.run(); bench"]) as notebook:
        notebook.run_all()
        notebook.output().get_by_role("tab", name="Rows").click()
        notebook.output().locator(".ek-count").wait_for()
        notebook.page.wait_for_timeout(2000)

        def setting(label, values):
            return [timed(notebook, f"set({label!r}, {value!r})") for value in values]

        turn = "$('[data-action=page][data-value=\"1\"]').click()"
        report(f"Page flip, {rows:,} rows", [timed(notebook, turn) for _ in range(20)])
        report("Sort", setting("Sort", ["best first", "input order", "worst first"] * 5))
        report("Filter by score", setting("Show", ["failed", "all rows"] * 7))
        notebook.output().get_by_label("Column", exact=True).select_option("topic")
        notebook.output().get_by_label("Value").wait_for()
        report("Filter by a column", setting("Value", ["billing", "repairs", "any"] * 5))
        report("Search", setting("Search", [f"answer {n}" for n in range(10, 25)]))


def stopping(jupyter, server):
    server.latency, server.slots = 0.05, 16
    load = "import evalkit as ek; df = [{'prompt': f'Question {n}', 'response': f'Answer {n}'} for n in range(3000)]"
    shown, kept, last_call = [], [], []
    with jupyter.open([load, "ek.Workbench(df, 'fluency', cache=False)"]) as notebook:
        notebook.run_all()
        for _ in range(5):
            notebook.output().get_by_role("button", name="Run all").click()
            notebook.output().get_by_text(" left").wait_for()
            arrivals = []
            server.fault = lambda request, arrivals=arrivals: arrivals.append(time.time())
            click = "window.stopped = Date.now(); $('[data-action=stop]').click()"
            shown.append(timed(notebook, click, "$('[data-action=stop]')?.textContent != 'Stop'"))
            notebook.page.wait_for_function("document.querySelector('[data-action=run]')")
            stopped = notebook.page.evaluate("stopped")
            kept.append(time.time() * 1000 - stopped)
            last_call.append(max(max(arrivals, default=0) * 1000 - stopped, 0))
    report("Stop, until the panel says so", shown)
    report("Stop, until the judge's last request", last_call)
    report("Stop, until the partial result shows", kept)


def sharing(browser, folder):
    result = ek.evaluate(table(10_000), "rouge_1", progress=False)
    began = time.process_time()
    result.to_html(folder / "report.html")
    report(
        f"Writing a 10,000-row report (CPU), {(folder / 'report.html').stat().st_size / 1e6:.0f} MB",
        [(time.process_time() - began) * 1000],
    )
    with offline_page(browser) as page:
        page.goto((folder / "report.html").as_uri())
        page.wait_for_function("performance.getEntriesByName('first-contentful-paint').length")
        report(
            "Opening it, first paint",
            [page.evaluate("performance.getEntriesByName('first-contentful-paint')[0].startTime")],
        )
        report(
            "Opening it, filters ready", [page.evaluate("performance.getEntriesByType('navigation')[0].domInteractive")]
        )
    result = ek.evaluate(table(1_000_000, words=12), "exact_match", progress=False)
    began = time.process_time()
    size = len(result._repr_html_().encode())
    report(f"Displaying 1,000,000 rows (CPU), {size / 1000:.0f} KB", [(time.process_time() - began) * 1000])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as name, Server() as server, chromium() as browser:
        # Kernels keep compiled modules, as they do unless told otherwise.
        with Jupyter(name, browser, server.env | {"PYTHONDONTWRITEBYTECODE": ""}) as jupyter:
            first_paint(jupyter)
            browsing(jupyter, rows, Path(name))
            stopping(jupyter, server)
        sharing(browser, Path(name))


if __name__ == "__main__":
    main()
