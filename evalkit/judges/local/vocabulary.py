"""A model's tokenizer and chat template, with control tokens in text kept as text."""

import json
import re
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from evalkit.errors import JudgeError
from evalkit.judges.questions import Messages

TODAY = date(2025, 1, 1)
"""Some templates print the date, which must not make one question's answer change from day to day."""

_GENERATION = re.compile(r"(\{%-?\s*)(end)?generation\b")
"""A tag that marks the model's turns for training, and prints only what it holds, as Jinja's own `with` does."""


class Vocabulary:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()
        added = (token.content for token in self.tokenizer.get_added_tokens_decoder().values())
        controls = [re.escape(token) for token in added if len(token.strip()) > 1]
        self._control = re.compile(f"(?={'|'.join(controls) or '(?!)'})(.)")

    def escape(self, text: str) -> str:
        """Break each control token with a space, so that row text cannot end its turn or start another."""
        return self._control.sub(r"\1 ", text.encode(errors="replace").decode())

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def token_after(self, lead: str, label: str) -> int:
        """The first token of `label` where a reply has come as far as `lead`."""
        before = lead or "\n"
        return self.encode(before + label)[len(self.encode(before))]

    def chat(self, messages: Messages) -> str:
        """The conversation as the model reads it, up to where its reply starts."""
        turns = [{"role": each["role"], "content": self.escape(each["content"])} for each in messages]
        return self._template.render(messages=turns, add_generation_prompt=True, enable_thinking=False)

    @cached_property
    def stops(self) -> set[int]:
        """The tokens that end a reply."""
        generation = self._folder / "generation_config.json"
        listed = json.loads(generation.read_bytes()).get("eos_token_id") if generation.exists() else None
        return {*(listed if isinstance(listed, list) else [listed]), *self.encode(self._named["eos_token"])} - {None}

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return dict(json.loads((self._folder / "tokenizer_config.json").read_bytes()))

    @cached_property
    def _named(self) -> dict[str, str]:
        tokens = {name: self._settings.get(name) or "" for name in ("bos_token", "eos_token")}
        return {name: token if isinstance(token, str) else token["content"] for name, token in tokens.items()}

    @cached_property
    def _template(self) -> Template:
        file = self._folder / "chat_template.jinja"
        source = file.read_text(encoding="utf-8") if file.exists() else self._settings.get("chat_template")
        if not isinstance(source, str):
            raise JudgeError("This model has no chat template. Name an instruction-tuned (chat) model.")
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        helpers = {"raise_exception": _refuse, "strftime_now": TODAY.strftime}
        source = _GENERATION.sub(r"\1\2with", source)
        return environment.from_string(source, globals=self._named | helpers)


def _refuse(reason: str) -> NoReturn:
    raise JudgeError(f"The model's chat template refuses this conversation: {reason}")
