from .changes import ChangesPanel
from .compare import ComparePanel
from .data import DataPanel
from .editor import RubricEditor
from .export import ExportPanel
from .flow import FlowPanel
from .label import LabelPanel
from .picker import MetricPicker
from .rows import RowExplorer
from .summary import SummaryPanel
from .trust import TrustPanel
from .workbench import Workbench

__all__ = [
    "ChangesPanel",
    "ComparePanel",
    "DataPanel",
    "ExportPanel",
    "FlowPanel",
    "LabelPanel",
    "MetricPicker",
    "RowExplorer",
    "RubricEditor",
    "SummaryPanel",
    "TrustPanel",
    "Workbench",
]
