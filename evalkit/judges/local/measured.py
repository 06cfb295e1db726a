"""The models that have been measured: how their raw odds become probabilities, and how well they did.

The fits were chosen on `benchmarks/agreement.py --half tune`. The figures are from the other half: see docs/judges.md.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from evalkit.judges.local.repository import Repository
from evalkit.judges.questions import Kind

RATING_ERROR = 0.33
"""How far a rating typically lies from people's, as a share of the scale."""


@dataclass(frozen=True, slots=True)
class Fit:
    """Platt scaling: `even` is the log odds at which the truth is a toss-up, and `temperature` tempers the rest."""

    temperature: float = 1.0
    even: float = 0.0

    def __call__(self, log_odds: float) -> float:
        return (1 + math.tanh((log_odds - self.even) / self.temperature / 2)) / 2


@dataclass(frozen=True, slots=True)
class Model:
    """A model, with whatever is known of it on each kind of question."""

    repository: Repository
    fits: Mapping[Kind, Fit] = field(default_factory=dict)
    agreement: Mapping[Kind, str] = field(default_factory=dict)

    @classmethod
    def named(cls, name: str) -> "Model":
        measured = (each for each in (CHAT, ENTAILMENT, RATER) if each.repository.name == name)
        return next(measured, None) or cls(Repository.of(name))

    def fit(self, kind: Kind) -> Fit:
        return self.fits.get(kind, Fit())


CHAT = Model(
    Repository("HuggingFaceTB/SmolLM3-3B", "fcdab600285a1a9288ed2b08a38e2499bb9cca79"),
    {"pairwise": Fit(2.0), "checklist": Fit(1.0, -1.0), "rating": Fit(1.2, -4.0), "claims": Fit(2.0)},
    {
        "pairwise": "This judge agreed with people on 90% of 30 LLMBar pairs and 78% of 40 MT-Bench pairs, where "
        "ChatGPT got 88% and 75%.",
        "checklist": "This judge's balanced accuracy was 88% on IFEval's constraints (63 rows, mostly by code) and 92% "
        "on plain guidelines (64 model-labelled rows). It is no fact checker.",
        "rating": "This judge's ratings had a rank correlation with people's of 0.38 on dialogue (114 rows), which is "
        "no better than length's 0.33.",
    },
)
ENTAILMENT = Model(
    Repository("MoritzLaurer/deberta-v3-large-zeroshot-v2.0", "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2"),
    {"claims": Fit(2.5)},
    {
        "claims": "On two sets of QAGS news summaries (142 rows), this judge's rank correlation with people was 0.61 "
        "and 0.40, where word overlap got 0.60 and 0.31.",
    },
)
RATER = Model(
    Repository("ibm-granite/granite-3.3-2b-instruct", "707f574c62054322f6b5b04b6d075f0a8f05e0f0"),
    {"pairwise": Fit(2.0), "checklist": Fit(2.0, -2.0), "rating": Fit(2.0, 4.5), "claims": Fit(3.0)},
    {
        "rating": "This judge's ratings had a rank correlation with people's of 0.61 on dialogue (114 rows; length got "
        "0.33) and 0.44 on summaries (48 rows; word overlap got 0.55). Use them to rank, not as exact grades.",
    },
)
"""Worse at guidelines than `CHAT`, so not the default, but the only one whose ratings beat a trivial baseline."""
