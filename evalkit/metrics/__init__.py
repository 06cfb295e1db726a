"""Metrics: the protocol, each kind of metric, and the built-in ones."""

from evalkit.metrics.checklist import ChecklistMetric
from evalkit.metrics.claims import ClaimsMetric
from evalkit.metrics.metric import Metric
from evalkit.metrics.pairwise import PairwiseMetric
from evalkit.metrics.rating import LLMMetric
from evalkit.metrics.rubric import MetricPromptBuilder

__all__ = ["ChecklistMetric", "ClaimsMetric", "LLMMetric", "Metric", "MetricPromptBuilder", "PairwiseMetric"]
