"""Models that answer a metric's questions, and the gateway that every call to them passes."""

from importlib import import_module
from typing import TYPE_CHECKING

from evalkit.judges.cache import Cache
from evalkit.judges.function import Function
from evalkit.judges.gemini import Gemini
from evalkit.judges.judge import Judge
from evalkit.judges.openai import OpenAI
from evalkit.judges.resolve import JudgeSpec, resolve_judge

if TYPE_CHECKING:
    from evalkit.judges.local import Local
else:

    def __getattr__(name: str) -> object:
        if name == "Local":
            return import_module("evalkit.judges.local").Local
        raise AttributeError(f"module 'evalkit.judges' has no attribute {name!r}")


__all__ = ["Cache", "Function", "Gemini", "Judge", "JudgeSpec", "Local", "OpenAI", "resolve_judge"]
