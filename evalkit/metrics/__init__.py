"""Metrics: the protocol, each kind of metric, and the built-in ones."""

from evalkit.metrics.checklist import ChecklistMetric
from evalkit.metrics.claims import ClaimsMetric
from evalkit.metrics.everyday import ContainsMetric, JsonMetric, JsonSchemaMetric, NumericMetric, RegexMetric
from evalkit.metrics.function import FunctionMetric
from evalkit.metrics.listing import RubricMetric, catalog
from evalkit.metrics.metric import Metric
from evalkit.metrics.overlap import Bleu, Chrf, ExactMatch, Meteor, Rouge, TokenF1
from evalkit.metrics.pairwise import PairwiseMetric
from evalkit.metrics.rating import LLMMetric
from evalkit.metrics.rubric import MetricPromptBuilder
from evalkit.metrics.sandbox import SandboxMetric
from evalkit.metrics.tool_calls import ToolCallMetric, ToolUsedMetric, TrajectoryMetric
from evalkit.metrics.trials import TrialsMetric

__all__ = [
    "Bleu",
    "ChecklistMetric",
    "Chrf",
    "ClaimsMetric",
    "ContainsMetric",
    "ExactMatch",
    "FunctionMetric",
    "JsonMetric",
    "JsonSchemaMetric",
    "LLMMetric",
    "Meteor",
    "Metric",
    "MetricPromptBuilder",
    "NumericMetric",
    "PairwiseMetric",
    "RegexMetric",
    "Rouge",
    "RubricMetric",
    "SandboxMetric",
    "TokenF1",
    "ToolCallMetric",
    "ToolUsedMetric",
    "TrajectoryMetric",
    "TrialsMetric",
    "catalog",
]
