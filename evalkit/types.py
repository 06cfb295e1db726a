"""The value types, under the names that the Vertex AI SDK gives them."""

from evalkit.data.sources import EvaluationDataset
from evalkit.metrics import LLMMetric, Metric, MetricPromptBuilder, PairwiseMetric, RubricMetric

__all__ = ["EvaluationDataset", "LLMMetric", "Metric", "MetricPromptBuilder", "PairwiseMetric", "RubricMetric"]
