import nbformat
import pytest

from notebooks.refresh import NOTEBOOKS, executed

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def pages(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return [output.data["text/html"] for output in outputs if "text/html" in output.get("data", {})]


@each_notebook
def test_runs_from_top_to_bottom(path, server):
    assert pages(executed(path))


@each_notebook
def test_is_committed_small_and_with_real_outputs(path):
    notebook = nbformat.read(path, as_version=4)
    assert path.stat().st_size < 500_000
    assert "widgets" not in notebook.metadata
    assert pages(notebook)
    assert not any("scripted" in page for page in pages(notebook))
