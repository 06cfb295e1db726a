from .cache import Cache
from .function import Function
from .gemini import Gemini
from .judge import Judge
from .local import Local
from .openai import OpenAI
from .resolve import JudgeSpec, resolve_judge

__all__ = ["Cache", "Function", "Gemini", "Judge", "JudgeSpec", "Local", "OpenAI", "resolve_judge"]
