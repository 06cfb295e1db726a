"""Set evalkit up in .venv, then try it or test it. Needs only Python 3.11 or later.

python run.py demo    judge a bundled example, with no key or account
python run.py test    run the tests; further arguments go to pytest
python run.py lint    run ruff, mypy and import-linter
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")
LOCK = ROOT / "requirements.lock"


def call(*command: object) -> None:
    if code := subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(code)


def install(extra: str, *packages: str) -> None:
    """Install one extra at the locked versions, unless nothing has changed since the last time."""
    stamp = VENV / f"installed-{extra}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + LOCK.read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing evalkit[{extra}] in {VENV.name}. The first time takes a few minutes.", flush=True)
    if not shutil.which("pip", path=BIN):
        venv.create(VENV, with_pip=True)
    call(
        BIN / "python", "-m", "pip", "install", "--quiet", "--constraint", LOCK, "--editable", f".[{extra}]", *packages
    )
    stamp.write_text(wanted)


def install_browser() -> None:
    if shutil.which("chromium"):
        return
    if shutil.which("apt-get") and os.geteuid() == 0 and Path("/etc/debian_version").read_text()[0].isdigit():
        # Debian's package brings the system libraries that a bare container lacks.
        call("apt-get", "update", "-qq")
        call("apt-get", "install", "-qq", "--yes", "chromium")
    else:
        call(BIN / "python", "-m", "playwright", "install", "chromium")


def demo() -> None:
    install("local", "jupyterlab")
    example, notebook = Path("evalkit/data/examples/support.jsonl"), Path("notebooks/1-quick-start.ipynb")
    call(BIN / "evalkit", "run", example, "--metric", "general_quality", "--judge", "local", "--html", "report.html")
    print("\nRead every verdict in report.html, or open the notebook:")
    print(f"  {BIN.relative_to(ROOT) / 'jupyter'} lab {notebook}")


def test() -> None:
    install("dev")
    install_browser()
    call(BIN / "python", "-m", "pytest", *sys.argv[2:])


def lint() -> None:
    install("dev")
    call(BIN / "ruff", "check")
    call(BIN / "ruff", "format", "--check")
    call(BIN / "mypy")
    call(BIN / "lint-imports")


if __name__ == "__main__":
    task = {"demo": demo, "test": test, "lint": lint}.get("".join(sys.argv[1:2]))
    if task is None or sys.version_info < (3, 11):
        sys.exit(__doc__)
    task()
