"""The workbench, and its panels singly. Whatever a click does here, a line of Python does too."""

from importlib import import_module
from typing import TYPE_CHECKING

_HOMES = {
    "ChangesPanel": "changes",
    "ComparePanel": "compare",
    "DataPanel": "data",
    "ExportPanel": "export",
    "FlowPanel": "flow",
    "LabelPanel": "label",
    "MetricPicker": "picker",
    "RowExplorer": "rows",
    "RubricEditor": "editor",
    "SummaryPanel": "summary",
    "TrustPanel": "trust",
    "Workbench": "workbench",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(_HOMES)
