"""The default models, how their raw odds become probabilities, and how well they did.

The fits were chosen on `benchmarks/agreement.py --half tune`. The figures are from the other half: see docs/judges.md.
"""

import math
from dataclasses import dataclass

from evalkit.judges.local.repository import Repository
from evalkit.judges.questions import Kind

CHAT = Repository("ibm-granite/granite-3.3-2b-instruct", "707f574c62054322f6b5b04b6d075f0a8f05e0f0")
ENTAILMENT = Repository("MoritzLaurer/deberta-v3-large-zeroshot-v2.0", "cf44676c28ba7312e5c5f8f8d2c22b3e0c9cdae2")


@dataclass(frozen=True, slots=True)
class Fit:
    """Platt scaling: `even` is the log odds at which the truth is a toss-up, and `temperature` tempers the rest."""

    temperature: float = 1.0
    even: float = 0.0

    def __call__(self, log_odds: float) -> float:
        return (1 + math.tanh((log_odds - self.even) / self.temperature / 2)) / 2


ENTAILMENT_FIT = Fit(1.5)
CHAT_FITS: dict[Kind, Fit] = {
    "pairwise": Fit(2.0),
    "checklist": Fit(2.0, -2.0),
    "rating": Fit(2.0, 4.5),
    "claims": Fit(3.0),
}
RATING_ERROR = 0.33
"""How far a rating typically lies from people's, as a share of the scale."""

AGREEMENT: dict[Kind, str] = {
    "claims": "On QAGS news summaries, this judge's rank correlation with people was 0.58 in each of two sets "
    "(142 rows), where word overlap got 0.60 and 0.31.",
    "pairwise": "This judge agreed with people on 26 of 30 short LLMBar pairs (picking the longer got 22), but on only "
    "4 of 9 long MT-Bench pairs.",
    "checklist": "On IFEval, this judge told rows with a broken constraint from the rest with 89% balanced accuracy "
    "(36 rows), mostly by code. Its verdicts on other items are not measured.",
    "rating": "This judge's ratings had a rank correlation with people's of 0.62 on dialogue (72 rows; length got "
    "0.44) and 0.44 on summaries (48 rows; word overlap got 0.55). Use them to rank, not as exact grades.",
}
