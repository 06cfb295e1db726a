"""From what a user passes as `judge=` to a judge."""

import os
from collections.abc import Awaitable, Callable

from evalkit.errors import InputError, did_you_mean
from evalkit.judges.function import Function
from evalkit.judges.gemini import Gemini
from evalkit.judges.judge import Judge
from evalkit.judges.openai import OpenAI

JudgeSpec = str | Judge | Callable[[str], str | Awaitable[str]] | None

_HOSTED: dict[str, Callable[[str], Judge]] = {"gemini": Gemini, "openai": OpenAI}
_CHOICES = 'Name one as "gemini/<model>", "openai/<model>" or "local", or pass a function from prompt to text.'


def resolve_judge(spec: JudgeSpec) -> Judge:
    """The judge that `spec` names. Nothing is loaded or contacted.

    None means `EVALKIT_JUDGE`, else the embedded judge: a key in the environment never selects one.

    >>> resolve_judge("openai/gpt-4o-mini").name
    'openai/gpt-4o-mini'
    """
    if spec is None:
        spec = os.environ.get("EVALKIT_JUDGE", "").strip() or "local"
    if isinstance(spec, Judge):
        return spec
    if callable(spec) and not isinstance(spec, type):
        return Function(spec, version=getattr(spec, "version", None))
    if not isinstance(spec, str):
        raise InputError(f"A {type(spec).__name__} cannot be a judge. {_CHOICES}")
    provider, _, model = spec.partition("/")
    if provider == "local":
        from evalkit.judges.local import Local

        return Local(model or None)
    if provider not in _HOSTED:
        raise InputError(f"There is no judge {spec!r}.{did_you_mean(provider, [*_HOSTED, 'local'])} {_CHOICES}")
    return _HOSTED[provider](model)
