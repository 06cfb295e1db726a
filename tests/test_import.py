import subprocess
import sys

import pytest

import evalkit as ek


def loaded_by(code):
    script = f"import sys; before = set(sys.modules); {code}; print(*set(sys.modules) - before)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_importing_loads_nothing_else():
    loaded = {name for name in loaded_by("import evalkit") if name.split(".")[0] not in sys.stdlib_module_names}
    assert loaded == {"evalkit", "lazy_loader"}


def test_a_computed_run_loads_no_sdk_model_widget_or_plotting_package():
    loaded = loaded_by("import evalkit as ek; ek.evaluate(ek.example('korean'), ['rouge_l'], progress=False).summary")
    assert not loaded & {"google.genai", "onnxruntime", "torch", "ipywidgets", "plotly", "nltk", "aiohttp"}


@pytest.mark.parametrize("name", [name for name in dir(ek) if not name.startswith("_")])
def test_every_public_name_is_documented(name):
    assert getattr(ek, name).__doc__
