"""The embedded judge as the gateway sees it. Nothing heavy is imported until a question needs a model."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from evalkit.errors import InputError, RowError, require_extra
from evalkit.judges.judge import Judge, Reply
from evalkit.judges.local import worker
from evalkit.judges.local.asking import SYSTEM, Asking, answers, asking, sources, writing_prompt
from evalkit.judges.local.english import is_foreign
from evalkit.judges.local.measured import CHAT, ENTAILMENT, RATER, RATING_ERROR, Model
from evalkit.judges.local.rating import is_graded, rate, rating_prompts
from evalkit.judges.local.repository import Repository
from evalkit.judges.questions import Answer, Choose, Generate, Write

_REVISION = 2
"""Raise it when a change to prompts or arithmetic could change an answer, so that cached ones are not reused."""

_HOSTED = 'judge="gemini/<model>" or judge="openai/<model>" (any compatible server)'
_NOT_ENGLISH = "the text is not in English, and the default embedded judge is only known to work on English. "
_NO_RATINGS = "the default embedded judge gives no ratings, since its own did not clearly beat counting words. "


class Local(Judge):
    """Open models that run on this machine, with no key. They download on first use, then work offline.

    By default a chat model compares and ticks checklists, and an entailment model checks claims; ratings, and text
    that is not English, are declined. `model` is any chat model's hub id or folder, and always runs. It checks claims
    too, unless a "+" and an entailment model follow it.

    >>> Local("HuggingFaceTB/SmolLM2-135M-Instruct").name
    'local/HuggingFaceTB/SmolLM2-135M-Instruct'
    """

    embedded: ClassVar[bool] = True

    def __init__(self, model: str | os.PathLike[str] | None = None) -> None:
        named = os.fspath(model or f"{CHAT.repository.name}+{ENTAILMENT.repository.name}")
        names = [named] if os.path.isdir(named) else named.rsplit("+", 1)  # noqa: PTH112
        self._models = list(map(Model.named, names))
        """The chat model, then any entailment model."""

    @property
    def name(self) -> str:
        return "local/" + "+".join(model.repository.name for model in self._models)

    @property
    def identity(self) -> str:
        models = [(model.repository.revision, model.fits) for model in self._models]
        return repr([self.name, models, _REVISION, RATING_ERROR])

    @property
    def preparing(self) -> str | None:
        return worker.preparing()

    def prompt(self, question: Choose | Write) -> str:
        if isinstance(question, Write):
            return writing_prompt(question)
        if self._entails(question):
            claims = "".join(f"\nHypothesis: {item}" for item in question.items)
            return "Premise, read a passage at a time:\n" + "\n".join(sources(question).values()) + "\n" + claims
        prompts = rating_prompts(question) if question.kind == "rating" else asking(question).prompts
        return "\n\n".join([SYSTEM, *prompts])

    def vet(self, metric: str, questions: Sequence[Choose | Write]) -> None:
        _require_runtime()
        reasons = [reason for question in questions if (reason := self._declines(question))]
        if 2 * len(reasons) > len(questions):
            raise InputError(f"{metric} cannot be scored: {reasons[0]}")

    def track_record(self, question: Choose | Write) -> str | None:
        if isinstance(question, Write):
            return None
        agreement = self._models[1 if self._entails(question) else 0].agreement.get(question.kind)
        as_measured = question.kind != "rating" or is_graded(question)
        if agreement and as_measured and not any(map(is_foreign, question.material.values())):
            return agreement
        return "This model's agreement with people on such questions is not measured, nor its confidence calibrated."

    async def choose(self, question: Choose, seed: int) -> Reply[Sequence[Answer]]:
        self._admit(question)
        return await worker.run(partial(self._check_claims if self._entails(question) else self._ask, question))

    async def write(self, question: Write, seed: int) -> Reply[str | list[str]]:
        self._admit(question)
        request = Generate(({"role": "user", "content": writing_prompt(question)},), {"temperature": 0})
        reply: Reply[str | list[str]] = await self.generate(request, seed)  # type: ignore[assignment]
        from evalkit.judges.local.writing import entries

        return reply if question.shape == "text" else replace(reply, value=entries(str(reply.value)))

    async def generate(self, request: Generate, seed: int) -> Reply[str]:
        def work() -> Reply[str]:
            from evalkit.judges.local.models import chat_model
            from evalkit.judges.local.writing import complete

            return complete(chat_model(self._models[0].repository), request.messages, request.settings, seed)

        _require_runtime()
        return await worker.run(work)

    def _entails(self, question: Choose) -> bool:
        """An entailment model takes no instructions, so claims under guidelines go to the chat model."""
        return question.kind == "claims" and len(self._models) > 1 and not question.guidelines

    def _declines(self, question: Choose | Write) -> str | None:
        """Why the default gives no score here, if so, and who would."""
        if self._models != [CHAT, ENTAILMENT]:
            return None
        if any(is_foreign(text[:5000]) for text in question.material.values()):
            return _NOT_ENGLISH + _instead(CHAT)
        rating = isinstance(question, Choose) and question.kind == "rating"
        return _NO_RATINGS + _instead(RATER) if rating else None

    def _admit(self, question: Choose | Write) -> None:
        _require_runtime()
        if reason := self._declines(question):
            raise RowError(f"This row cannot be scored: {reason}")

    def _ask(self, question: Choose) -> Reply[Sequence[Answer]]:
        from evalkit.judges.local.models import chat_model

        chat = self._models[0]
        sizes: list[int] = []

        def read(asked: Asking) -> NDArray[np.float64]:
            logits, size = _logits(chat.repository, asked)
            sizes.append(size)
            return logits

        fit = chat.fit(question.kind)
        found = [rate(question, read, fit)] if question.kind == "rating" else answers(question, read, fit)
        return Reply(found, sum(sizes), len(found), chat_model(chat.repository).version)

    def _check_claims(self, question: Choose) -> Reply[Sequence[Answer]]:
        from evalkit.judges.local.entailment import Evidence
        from evalkit.judges.local.models import entailment_model

        model = entailment_model(self._models[1].repository)
        reader = Evidence(question, model, self._models[1].fit("claims"))
        checked = [reader.check(item) for item in question.items]
        return Reply(checked, reader.tokens_read, len(checked), model.version)

    def __repr__(self) -> str:
        return f"<judge {self.name}>"


@lru_cache(maxsize=64)
def _logits(repository: Repository, asked: Asking) -> tuple[NDArray[np.float64], int]:
    """The labels' logits, and the prompts' size in tokens. Remembered, since rows share their baselines."""
    from evalkit.judges.local.models import chat_model
    from evalkit.judges.local.writing import encoded

    if not asked.prompts:
        return np.empty((0, len(asked.labels))), 0
    model, system = chat_model(repository), {"role": "system", "content": SYSTEM}
    prompts = [encoded(model, [system, {"role": "user", "content": text}], asked.lead) for text in asked.prompts]
    labels = [model.vocabulary.token_after(asked.lead, label) for label in asked.labels]
    return model.next_logits(prompts)[:, labels].astype(float), sum(map(len, prompts))


def _instead(model: Model) -> str:
    return f'Use {_HOSTED}, or name a model, which always runs: judge="local/{model.repository.name}".'


def _require_runtime() -> None:
    require_extra("local", "onnxruntime", "The embedded judge", f"Or use a hosted one: {_HOSTED}.")
