"""The built-in metrics and bundles, as data. Adding a metric takes one YAML file in this folder."""

from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from evalkit.errors import InputError, did_you_mean

_FOLDER = files(__name__)


@cache
def metric_names() -> tuple[str, ...]:
    return tuple(sorted(file.name.removesuffix(".yaml") for file in _FOLDER.iterdir() if file.name.endswith(".yaml")))


@cache
def bundles() -> dict[str, dict[str, Any]]:
    """Each bundle's `description` and member `metrics`, by name."""
    return dict(yaml.safe_load((_FOLDER / "bundles.yml").read_text("utf-8")))


@cache
def built_in_spec(name: str) -> dict[str, Any]:
    if name not in metric_names():
        raise InputError(
            f"There is no metric named {name!r}.{did_you_mean(name, [*metric_names(), *bundles()])} "
            "ek.metrics.catalog() lists them all."
        )
    return {"name": name, **yaml.safe_load((_FOLDER / f"{name}.yaml").read_text("utf-8"))}
