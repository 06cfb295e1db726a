"""How far a judge can be trusted: people's labels, agreement with them, an audit, and suggested rubric edits."""

from evalkit.calibration.agreement import Calibration, calibrate
from evalkit.calibration.audit import Audit, audit_judge
from evalkit.calibration.labels import Labels
from evalkit.calibration.suggestions import Suggestions, suggest

__all__ = ["Audit", "Calibration", "Labels", "Suggestions", "audit_judge", "calibrate", "suggest"]
