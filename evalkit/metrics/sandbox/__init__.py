"""Running a metric's source text where it can reach no network, files or environment."""

from evalkit.metrics.sandbox.metric import SandboxMetric

__all__ = ["SandboxMetric"]
