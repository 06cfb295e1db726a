"""Which column plays which role, and who judges."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any

import ipywidgets as widgets
import pandas as pd

from evalkit.data.dataset import Dataset
from evalkit.data.roles import ROLES, role_of, spelling
from evalkit.data.sources import Source, load_dataset, to_frame
from evalkit.errors import InputError, JudgeError
from evalkit.evaluator.options import Options
from evalkit.evaluator.run import evaluate
from evalkit.judges import Judge, resolve_judge
from evalkit.panels.base import Panel, View, button, column, control, dropdown, explain, reveal, row

_LIKELY = {
    "prompt": ("query", "task", "message", "usermessage", "source", "article", "document", "질문"),
    "response": ("output", "completion", "generation", "generatedtext", "modeloutput", "reply", "summary", "답변"),
    "reference": ("target", "gold", "expected", "expectedanswer", "referenceanswer", "정답"),
    "context": ("passage", "passages", "documents", "sources"),
    "candidate": ("model", "modelname", "modelid", "generator", "variant", "모델"),
}
"""Names that are too loose for `ek.evaluate` to act on unseen. Here the guess is on show."""
_JUDGES = ("local", "gemini/gemini-flash-latest", "gemini/gemini-flash-lite-latest", "openai/gpt-4o-mini")
_MOST_CANDIDATES = 50
_NONE = "(none)"


class DataPanel(Panel):
    """Guesses the roles of a dataset's columns, lets you correct them, and picks and checks a judge.

    `.options` holds the choices, ready for `ek.evaluate(dataset, metrics, **panel.options)`.

    >>> DataPanel([{"query": "Capital of Peru?", "output": "Lima"}]).options
    {'columns': {'prompt': 'query', 'response': 'output'}}
    """

    def __init__(self, dataset: Source, on_change: Callable[[], object] = lambda: None, **options: Any) -> None:
        Options(**options)
        self.source = to_frame(dataset) if isinstance(dataset, str | os.PathLike) else dataset
        self._frame = load_dataset(self.source, dict.fromkeys(ROLES)).frame
        self._on_change, self._given, self._corrected = on_change, options, False
        given = options.get("columns") or {}
        self.options = {key: value for key, value in options.items() if value is not None or key == "max_calls"}
        self._set(columns=_guess(self._frame, given, self.source) | given)
        self._first_judge = short_name(resolve_judge(options.get("judge")))
        self._facts, self._verdict = View(columns=self._toggle), View()
        self._judge = control(
            widgets.Combobox,
            "Judge",
            self._choose_judge,
            "judge beside",
            value=self._first_judge,
            options=list(dict.fromkeys([self._first_judge, *_JUDGES])),
            continuous_update=False,
        )
        self._roles = row(look="roles hidden")
        self._check = button("Check", self._check_judge, tooltip="Ask the judge one question, to see that it answers")
        super().__init__(
            row(column(self._facts, look="fill"), self._judge, self._check, look="middle"), self._roles, self._verdict
        )
        self._draw()

    @property
    def fingerprint(self) -> str:
        """Tells this table's layout from that of others that share a workspace. It reveals no cell."""
        return sha256(repr(sorted(map(str, self._frame.columns))).encode()).hexdigest()[:12]

    @property
    def corrections(self) -> dict[str, Any]:
        """The roles and the baseline, once they have been changed by hand."""
        return {key: self.options[key] for key in ("columns", "baseline") if self._corrected and key in self.options}

    def adopt(self, corrections: dict[str, Any]) -> None:
        """Take up the corrections of an earlier session. What this one was told comes first."""
        if corrections.keys() & {"columns", "baseline"}:
            columns = corrections.get("columns", {}) | (self._given.get("columns") or {})
            with suppress(InputError):  # They no longer fit the table, so the guess stands.
                self._set(columns=columns, baseline=self._given.get("baseline", corrections.get("baseline")))
                self._corrected = True
            self._draw()

    def _set(self, **changes: Any) -> None:
        options = self.options | changes
        self.dataset: Dataset = load_dataset(self.source, options.get("columns"))
        if "baseline" in changes and str(changes["baseline"]) not in self.dataset.candidates:
            del options["baseline"]
        self.options = {key: value for key, value in options.items() if key != "columns" or value}

    def _draw(self) -> None:
        dataset = self.dataset
        self._facts.draw(
            "data.html",
            rows=len(dataset),
            candidates=len(dataset.candidates),
            roles=[(role, str(dataset.roles[role])) for role in ROLES if role in dataset.roles],
            open=bool(self._roles.children),
        )
        reveal(self._roles, self._roles.children)

    def _toggle(self, _: str) -> None:
        self._roles.children = [] if self._roles.children else self._choosers()
        self._draw()

    def _choosers(self) -> list[widgets.Dropdown]:
        dataset, names = self.dataset, list(self.dataset.frame.columns)

        def chooser(role: str) -> widgets.Dropdown:
            held = dataset.ids if role == "id" else [dataset.roles[role]] if role in dataset.roles else []
            options = [(_NONE, _NONE), *((str(name), name) for name in dict.fromkeys([*self._frame.columns, *held]))]
            several = [(", ".join(held), tuple(held))] if len(held) > 1 else []
            value = tuple(held) if several else held[0] if held and held[0] in names else _NONE
            made = dropdown(role, options + several, lambda: self._assign(role, made.value), value=value)
            return made

        choosers = [chooser(role) for role in ROLES]
        if len(dataset.candidates) > 1:
            default = "the baseline_response column" if "baseline_response" in dataset else "the first candidate"
            options = [(default, _NONE), *((name, name) for name in dataset.candidates)]
            value = str(self.options.get("baseline", _NONE))
            baseline = dropdown("baseline", options, lambda: self._change(baseline=baseline.value), value=value)
            choosers.append(baseline)
        return choosers

    def _assign(self, role: str, name: Any) -> None:
        columns = dict(self.options.get("columns", {}))
        if role not in ("id", "group"):  # Any other role takes its column from the one that had it.
            columns = {key: held for key, held in columns.items() if held != name or key in ("id", "group")}
        self._change(columns=columns | {role: None if name == _NONE else name}, baseline=self.options.get("baseline"))

    def _change(self, **changes: Any) -> None:
        with self.guard():
            self._set(**changes)
            self._corrected = True
            self._on_change()
        fresh = {each.description: each for each in self._choosers()}
        kept = {each.description: each for each in self._roles.children}
        # A chooser that is already right stays, and so does the keyboard's place in it.
        same = [name for name in fresh if name in kept and kept[name].value == fresh[name].value]
        self._roles.children = [kept[name] if name in same else fresh[name] for name in fresh]
        self._draw()

    def _choose_judge(self) -> None:
        name = self._judge.value.strip() or self._first_judge
        judge = self._given.get("judge") if name == self._first_judge else name
        self.options = {
            key: value for key, value in (self.options | {"judge": judge}).items() if key != "judge" or judge
        }
        try:
            hosted = not resolve_judge(judge).embedded and name != self._first_judge
            self._verdict.say(f"Runs will send the judged columns to {name}." if hosted else None, "info")
        except InputError as error:
            self._verdict.say(str(error), "bad")
        self._on_change()

    def _check_judge(self) -> None:
        self._check.disabled = True
        self._verdict.say("Asking the judge one question…")
        self.background(self._ask)

    def _ask(self) -> None:
        probe = [{"context": "The shop opens at nine.", "response": "The shop opens at nine."}]
        began = time.monotonic()
        try:
            result = evaluate(probe, "grounding", judge=self.options.get("judge"), votes=1, cache=False, progress=False)
            if isinstance(error := result.table["grounding/error"].item(), str):
                raise JudgeError(error)
            self._verdict.say(f"{result.judge} answered in {time.monotonic() - began:.1f} s.", "good")
        except Exception as error:
            self._verdict.say(explain(error), "bad")
        finally:
            self._check.disabled = False


def short_name(judge: Judge) -> str:
    """The default embedded judge is named after its models, but asked for as "local"."""
    return "local" if judge.embedded and judge.name == resolve_judge("local").name else judge.name


def _guess(frame: pd.DataFrame, given: dict[str, Any], source: Source) -> dict[str, Any]:
    """What to add to the user's mapping, for roles that no column's name settles."""
    free = [name for name in frame.columns if name not in list(given.values())]
    guess: dict[str, Any] = {}
    for role in (role for role in ROLES if role not in given):
        named = [name for name in free if role_of(name) == role and frame[name].notna().any()]
        if len(named) > 1:
            guess[role] = min(named, key=lambda name: spelling(name) != spelling(role))
    settled = load_dataset(source, guess | given)
    for role, spellings in _LIKELY.items():
        likely = [name for name in free if spelling(name) in spellings and name not in settled.roles.values()]
        if likely and role not in settled and role not in given:
            guess[role] = likely[0]
    if "candidate" in guess and "candidate" not in settled:
        names = frame[guess["candidate"]]
        if names.isna().any() or not 1 < names.astype(str).nunique() <= min(_MOST_CANDIDATES, len(frame) / 2):
            del guess["candidate"]
        elif settled.ids and "id" not in given and not frame[list(settled.ids)].astype(str).duplicated().any():
            guess["id"] = None  # It numbers the rows, so it cannot pair one candidate's with another's.
    return guess
