"""The built-in metrics and bundles, as data. Adding a metric takes one YAML file in this folder."""

import re
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from evalkit.errors import InputError, did_you_mean

_FOLDER = files(__name__)
_OTHER_NAMES = {
    "rouge_lsum": "rouge_l_sum",
    "pass_at_k": "trials",
    "pass@k": "trials",
    "pass^k": "trials",
}


@cache
def metric_names() -> tuple[str, ...]:
    return tuple(sorted(file.name.removesuffix(".yaml") for file in _FOLDER.iterdir() if file.name.endswith(".yaml")))


@cache
def bundles() -> dict[str, dict[str, Any]]:
    """Each bundle's `description` and member `metrics`, by name."""
    return _read("bundles.yml")


@cache
def built_in_spec(name: str) -> dict[str, Any]:
    spelled = re.sub(r"[ -]", "_", name.strip())
    found = _OTHER_NAMES.get(spelled, spelled)
    if found in bundles():
        raise InputError(f"{name!r} is a bundle of several metrics. Pass its name itself, as in metrics=[{found!r}].")
    if found not in metric_names():
        raise InputError(
            f"There is no metric named {name!r}.{did_you_mean(name, [*metric_names(), *bundles()])} "
            "ek.metrics.catalog() lists them all."
        )
    return {"name": found, **_read(f"{found}.yaml")}


def _read(file: str) -> dict[str, Any]:
    # libyaml reads the whole catalogue ten times as fast, and PyYAML can be built without it.
    return dict(yaml.load((_FOLDER / file).read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
