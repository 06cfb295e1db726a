"""A real Jupyter server and Chromium, for tests, benchmarks and screenshots.

    with chromium() as browser, Jupyter(folder, browser, env=server.env) as jupyter:
        notebook = jupyter.open(["import evalkit as ek", "ek.Workbench(ek.example())"])
        notebook.run_all()
        notebook.output(1).get_by_role("button", name="Run all").click()

Pages can reach only the loopback server that this starts.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

PATIENCE = 90_000
_KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
    "@jupyterlab/docmanager-extension/plugin": {"autosave": False},
}


@contextmanager
def chromium():
    """The Chromium on the PATH, or else Playwright's own."""
    expect.set_options(timeout=PATIENCE / 2)
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def offline_page(browser, **options):
    """A page with no network. `page.requests` lists what it tried to fetch, and `page.errors` what it threw."""
    with browser.new_context(**{"viewport": {"width": 1100, "height": 900}, "offline": True, **options}) as context:
        page = context.new_page()
        page.requests, page.errors = [], []
        page.on("request", lambda request: request.url.startswith("file:") or page.requests.append(request.url))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        yield page


class Jupyter:
    """One server for JupyterLab and Notebook 7. Its kernels run in `root`, with `env` added to their environment."""

    def __init__(self, folder, browser, env=None, **context):
        self.home, self.root = Path(folder) / "home", Path(folder) / "notebooks"
        self._browser, self._env, self._options, self._page = browser, env or {}, context, None

    def __enter__(self):
        self.root.mkdir(parents=True, exist_ok=True)
        names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR", "EVALKIT_CACHE_DIR")
        folders = {name: self.home / name.lower() for name in names}
        for plugin, settings in _SETTINGS.items():
            file = folders["JUPYTER_CONFIG_DIR"] / "lab/user-settings" / f"{plugin}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(settings))
        self.token = secrets.token_hex()
        flags = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            f"--ServerApp.root_dir={self.root}",
            "--LabApp.expose_app_in_browser=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        env = {**os.environ, **{name: str(folder) for name, folder in folders.items()}, **self._env}
        with (self.home / "server.log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *flags],
                env=env | {"PATH": path, "JUPYTER_TOKEN": self.token},
                stdout=log,
                stderr=log,
            )
        try:
            self.url = self._await_url(folders["JUPYTER_RUNTIME_DIR"])
            self.context = self._browser.new_context(**{"viewport": {"width": 1280, "height": 1600}, **self._options})
        except BaseException:
            self._process.terminate()
            raise
        self.context.set_default_timeout(PATIENCE)
        self.context.route(lambda url: not url.startswith((self.url, "blob:")), lambda route: route.abort())
        return self

    def __exit__(self, *_):
        try:
            self.context.close()
        finally:
            self._process.terminate()
            self._process.wait()

    def open(self, cells, *, app="lab"):
        """These code cells as a new notebook in a folder of its own, with its kernel ready. `app` may be "notebook"."""
        folder = self.root / secrets.token_hex(4)
        folder.mkdir()
        document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        document.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(document, folder / "notebook.ipynb")
        return self.reopen(folder / "notebook.ipynb", app=app)

    def reopen(self, file, *, app="lab", kernel=True):
        """Open a notebook under `root`. JupyterLab's page is loaded once and shared."""
        path = Path(file).relative_to(self.root).as_posix()
        if app == "notebook":
            page = self.context.new_page()
            page.goto(f"{self.url}/notebooks/{path}?token={self.token}")
        else:
            page = self._lab()
            options = {"path": path} | (
                {} if kernel else {"kernelPreference": {"shouldStart": False, "canStart": False}}
            )
            page.evaluate("options => jupyterapp.commands.execute('docmanager:open', options).then(() => 0)", options)
        page.wait_for_function("path => window.jupyterapp?.shell.currentWidget?.context?.path == path", arg=path)
        page.evaluate("jupyterapp.shell.currentWidget.context.ready")
        notebook = Notebook(page, Path(file), own_page=app == "notebook")
        if kernel:
            notebook.wait_idle()
        return notebook

    def _lab(self):
        if self._page is None:
            self._page = self.context.new_page()
            self._page.goto(f"{self.url}/lab?token={self.token}&reset")
            self._page.wait_for_function("window.jupyterapp?.restored")
            self._page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        return self._page

    def _await_url(self, runtime):
        deadline = time.monotonic() + PATIENCE / 1000
        while time.monotonic() < deadline and self._process.poll() is None:
            for file in runtime.glob("jpserver-*.json"):
                if text := file.read_text():
                    return f"http://127.0.0.1:{json.loads(text)['port']}"
            time.sleep(0.1)
        raise RuntimeError(f"Jupyter did not start:\n{(self.home / 'server.log').read_text()}")


class Notebook:
    """An open notebook. `page` is Playwright's, and `folder` is the kernel's working folder."""

    def __init__(self, page, file, own_page):
        self.page, self.file, self.folder, self._own_page = page, file, file.parent, own_page
        # A notebook in a tab behind this one still counts as visible.
        name = secrets.token_hex(4)
        page.evaluate("name => { jupyterapp.shell.currentWidget.node.dataset.notebook = name }", name)
        self._node = page.locator(f"[data-notebook='{name}']")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def command(self, name, **arguments):
        self.page.evaluate("([name, args]) => jupyterapp.commands.execute(name, args).then(() => 0)", [name, arguments])

    def run_all(self):
        self.command("notebook:run-all-cells")
        errors = self._node.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        assert not errors.count(), errors.all_inner_texts()

    def run_cell(self, number):
        self.page.evaluate("n => { jupyterapp.shell.currentWidget.content.activeCellIndex = n }", number)
        self.command("notebook:run-cell")

    def output(self, cell=-1):
        """The output area of a cell, by its number from 0."""
        return self._node.locator(".jp-Cell-outputArea").nth(cell)

    def python(self, code):
        """Run code in the kernel, outside any cell, and give what it printed."""
        printed, error = self.page.evaluate(
            f"""async code => {{
                const future = {_KERNEL}.requestExecute({{code, store_history: false}});
                let printed = "";
                future.onIOPub = message => {{ if (message.content.name == "stdout") printed += message.content.text }};
                const reply = await future.done;
                return [printed, reply.content.traceback];
            }}""",
            code,
        )
        assert not error, "\n".join(error)
        return printed.strip()

    def wait_idle(self):
        self.page.wait_for_function(f"{_KERNEL}?.status == 'idle'")

    def restart(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_idle()

    def save(self):
        """Save, and give the file's contents."""
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return nbformat.read(self.file, 4)

    def theme(self, name):
        """Switch JupyterLab to "Light" or "Dark"."""
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {name}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def close(self):
        """End the kernel and close the notebook without saving."""
        self.page.evaluate(
            """async () => {
                const panel = jupyterapp.shell.currentWidget;
                await panel.sessionContext.shutdown();
                panel.context.model.dirty = false;
                panel.dispose();
            }"""
        )
        if self._own_page:
            self.page.close()
