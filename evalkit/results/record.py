"""What a result remembers of each metric. It is plain data, so opening a result never imports a user's code."""

from dataclasses import dataclass, field
from typing import Any

from evalkit.metrics.verdict import Scale


@dataclass(frozen=True)
class MetricRecord:
    name: str
    spec: dict[str, Any]
    """`Metric.from_spec` makes the metric again from this."""
    signature: str
    """The metric's signature, then the judge and the votes where it used them."""
    scale: Scale
    reads: tuple[str, ...]
    """The roles or columns that it used."""
    track_record: str | None = None
    """How well the judge agreed with people on this kind of question, where that is known."""
    scored: bool = True
    """False for a flow that gives rows no score, only outputs and run-level figures."""
    outputs: dict[str, str] = field(default_factory=dict)
    """The table's column for each output that is not a score."""

    @property
    def kind(self) -> str:
        return str(self.spec["kind"])

    @property
    def judged(self) -> bool:
        """Whether it has a rubric that a judge applied."""
        return self.kind in ("rating", "pairwise", "checklist", "claims")

    @property
    def own_signature(self) -> str:
        """The signature, less what it says of the judge."""
        return self.signature.partition("|judge:")[0]

    @property
    def judge(self) -> str | None:
        return self.signature.partition("|judge:")[2].partition("|")[0] or None

    @property
    def votes(self) -> int | None:
        """The most votes for a question. None where no judge voted."""
        votes = self.signature.removeprefix(self.own_signature).partition("|votes:")[2]
        return int(votes) if votes else None

    @property
    def pairwise(self) -> bool:
        return self.kind == "pairwise"
