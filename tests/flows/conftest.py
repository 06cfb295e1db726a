from textwrap import dedent

import pytest
import yaml


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def folder(tmp_path):
    """`folder(dag, {"grade.py": source})` writes a flow folder. `dag` is YAML text or plain data."""

    def write(dag, files=(), name="mine"):
        text = dedent(dag) if isinstance(dag, str) else yaml.safe_dump(dag, sort_keys=False)
        for relative, source in {"flow.dag.yaml": text, **dict(files)}.items():
            file = tmp_path / name / relative
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(dedent(source), "utf-8")
        return tmp_path / name

    return write
