from . import flows, judges, metrics, panels, types
from .calibration import Labels, audit_judge, calibrate, suggest
from .client import Client
from .data.examples import example
from .data.readers import read
from .data.sources import EvaluationDataset
from .errors import InputError, JudgeError
from .evaluator.forecast import estimate
from .evaluator.inference import run_inference
from .evaluator.rubrics import generate_rubrics
from .evaluator.run import Run, evaluate, start
from .flows import Flow, log_metric, tool
from .panels import Workbench
from .results.comparison import Comparison, compare
from .results.result import Result
from .stats.intervals import Unknown
from .workspace import Workspace

__version__: str
__all__ = [
    "Client",
    "Comparison",
    "EvaluationDataset",
    "Flow",
    "InputError",
    "JudgeError",
    "Labels",
    "Result",
    "Run",
    "Unknown",
    "Workbench",
    "Workspace",
    "audit_judge",
    "calibrate",
    "compare",
    "estimate",
    "evaluate",
    "example",
    "flows",
    "generate_rubrics",
    "judges",
    "log_metric",
    "metrics",
    "panels",
    "read",
    "run_inference",
    "start",
    "suggest",
    "tool",
    "types",
]
