"""Makes docs/workbench.png from the real workbench, with the default judge: `python -m docs.screenshot`.

It uses your cache, so only the first time waits for the judge.
"""

import tempfile
from pathlib import Path

import evalkit as ek
from tests.browser import Jupyter, chromium

GUIDELINE = "Uses simple words that a young child understands."
CELL = 'import evalkit as ek\n\nek.Workbench(ek.example("explanations"))'
AN_HOUR = 3_600_000


def main():
    env = {"EVALKIT_CACHE_DIR": str(ek.judges.Cache().path.parent)}
    screen = {"viewport": {"width": 1180, "height": 2000}, "device_scale_factor": 1.5}
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        Jupyter(folder, browser, env, **screen) as jupyter,
        jupyter.open([CELL]) as notebook,
    ):
        notebook.run_cell(0)
        bench = notebook.output(0).locator(".ek-bench")
        bench.get_by_role("button", name="Run all").click()
        bench.get_by_text("Done:").wait_for(timeout=AN_HOUR)
        bench.get_by_label("Guidelines").fill(GUIDELINE)
        bench.get_by_role("button", name="Run all").click()
        bench.get_by_role("button", name="changed since").click(timeout=AN_HOUR)
        bench.get_by_role("button", name="Run all cached").wait_for()
        jargon = bench.locator(".ek-result:visible").first
        jargon.locator(".ek-body").wait_for()
        notebook.page.mouse.move(0, 0)
        area, last = bench.bounding_box(), jargon.bounding_box()
        area["height"] = last["y"] + last["height"] - area["y"]
        notebook.page.screenshot(path=Path(__file__).with_name("workbench.png"), clip=area)


if __name__ == "__main__":
    main()
