"""Evaluate generative-AI output inside Jupyter, with any judge."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Names load on first use, so that importing evalkit costs nothing.
_HOMES = {
    "Client": "client",
    "Comparison": "results.comparison",
    "EvaluationDataset": "data.sources",
    "Flow": "flows",
    "InputError": "errors",
    "JudgeError": "errors",
    "Labels": "calibration",
    "Result": "results.result",
    "Run": "evaluator.run",
    "Unknown": "stats.intervals",
    "Workbench": "panels",
    "Workspace": "workspace",
    "audit_judge": "calibration",
    "calibrate": "calibration",
    "compare": "results.comparison",
    "estimate": "evaluator.forecast",
    "evaluate": "evaluator.run",
    "example": "data.examples",
    "generate_rubrics": "evaluator.rubrics",
    "log_metric": "flows",
    "read": "data.readers",
    "run_inference": "evaluator.inference",
    "start": "evaluator.run",
    "suggest": "calibration",
    "tool": "flows",
}
_MODULES = ("flows", "judges", "metrics", "panels", "types")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return import_module(f"evalkit.{name}")
        if name in _HOMES:
            return getattr(import_module(f"evalkit.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'evalkit' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*_HOMES, *_MODULES]
