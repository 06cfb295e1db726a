"""One browser, one Jupyter server and one scripted judge serve every test in this folder."""

from contextlib import ExitStack

import pytest

from tests.browser import Jupyter, chromium, offline_page
from tests.servers import Server


@pytest.fixture(scope="package")
def browser():
    # Playwright runs an event loop in this thread, so it must end before tests elsewhere start their own.
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def _kernel_judge():
    with Server() as running:
        yield running


@pytest.fixture(scope="package")
def jupyter(browser, _kernel_judge, tmp_path_factory):
    with Jupyter(tmp_path_factory.mktemp("jupyter"), browser, _kernel_judge.env) as running:
        yield running


@pytest.fixture
def judge(_kernel_judge):
    """The scripted server that is the default judge of every kernel, with no script and no requests yet."""
    _kernel_judge.choose = _kernel_judge.write = _kernel_judge.fault = None
    _kernel_judge.latency = 0
    _kernel_judge.requests.clear()
    return _kernel_judge


@pytest.fixture
def notebook(jupyter, judge):
    """`notebook("cell", "cell", ...)` opens these cells in JupyterLab with an empty cache, and runs them all."""

    def run(*cells, app="lab"):
        opened = stack.enter_context(jupyter.open(cells, app=app))
        opened.python("import os; os.environ['EVALKIT_CACHE_DIR'] = os.path.abspath('cache')")
        opened.run_all()
        return opened

    with ExitStack() as stack:
        yield run


@pytest.fixture
def page(browser):
    """A blank page with no network, for HTML that needs no kernel."""
    with offline_page(browser) as blank:
        yield blank


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """A workbench keeps its workspace in the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def hostile():
    """Text that would run, load or be typeset if any view took it for markup. What runs sets `window.hit`."""
    return (
        '"><b class="injected">x</b><script>window.hit=1</script><img src=x onerror="window.hit=1"> <!-- '
        "$5 and $10 {reference} {{ 7 * 7 }} ![pixel](http://127.0.0.1:9/pixel.png) [link]"
        "(javascript:window.hit=1) **bold**"
    )
