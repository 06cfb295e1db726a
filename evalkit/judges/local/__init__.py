"""The embedded judge: open models that run on this machine."""

from evalkit.judges.local.judge import Local

__all__ = ["Local"]
