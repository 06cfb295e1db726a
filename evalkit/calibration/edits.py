"""Rubric edits drawn from where the judge and people disagree, each tried on labels that it did not see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import unified_diff

import numpy as np
import pandas as pd

from evalkit.calibration.agreement import FEWEST_LABELS, Figure
from evalkit.calibration.causes import write_list
from evalkit.calibration.rounds import Rounds, scores
from evalkit.calibration.sample import Labelled
from evalkit.calibration.verdicts import choices
from evalkit.data.dataset import Positions
from evalkit.evaluator.job import Failed
from evalkit.judges.questions import Write
from evalkit.metrics.judged import JudgedMetric
from evalkit.metrics.rubric import MetricPromptBuilder
from evalkit.render.numbers import count, percent, score
from evalkit.stats.intervals import ALPHA, Difference, Unknown, difference_interval
from evalkit.stats.significance import holm

_EDITS = 3
_CASES_READ = 12
_MOST_CHARACTERS = 24_000
_HELD_OUT = 100

_EDITING = (
    "A judge applied the rubric to each case, and a person disagreed. The person is right. Work out what the person "
    f"cares about that the rubric fails to say, and propose up to {_EDITS} separate edits. Each entry is one general "
    "requirement that a good response meets, which would have led the judge to the person's verdicts and mentions no "
    "single case."
)
_REWORDING = " To reword one of the rubric's criteria instead, write its name, a colon, and its whole new text."


@dataclass(frozen=True)
class Edit:
    """One proposed change. Nothing uses it until you evaluate with `metric`, or save that."""

    text: str
    metric: JudgedMetric
    diff: str
    before: float = math.nan
    after: float = math.nan
    """Agreement with the held-out labels, without and with the edit."""
    gain: Figure = Unknown("it was not tried")  # noqa: RUF009
    verdict: str = "unknown"
    """"better", "worse" or "unknown", allowing for the number of edits tried."""
    labels: int = 0

    @property
    def sentence(self) -> str:
        if isinstance(self.gain, Unknown):
            return f"Its effect is unknown: {self.gain.reason}."
        change = f"{percent(self.before)} → {percent(self.after)} on {count(self.labels, 'label')} that it did not see"
        ending = {"better": "a real gain", "worse": "a real loss"}.get(self.verdict, "which could be chance")
        return f"Agreement {change}{f', {ending}' if self.gain.mean else ''}."


def propose_edits(labelled: Labelled, rubric: JudgedMetric, rounds: Rounds, notes: list[str]) -> list[Edit]:
    """The edits, best first. What the reader should know of them is added to `notes`."""
    seen, held_out = _split(labelled)
    cases = labelled.disagreements(seen)
    if cases.empty:
        notes.append(
            "There is no disagreement to learn from."
            if labelled.column or len(seen)
            else "Edits are written from tuning labels, and there are none. Label some of the judge's unsure rows: "
            "audit labels stay unseen, so that they can test the edits."
        )
        return []
    (written,) = rounds.run([_question(labelled, rubric, cases)], write_list)
    if isinstance(written, Failed):
        notes.append(f"The judge proposed no edits: {written.error}")
        return []
    edited = {text: changed for text in written if (changed := _applied(rubric, text)) != rubric}
    edits = [Edit(text, changed, _diff(rubric, changed)) for text, changed in list(edited.items())[:_EDITS]]
    if not edits:
        notes.append("The judge proposed no edit that changes the rubric.")
    elif labelled.column:
        notes.append("The edits were written from half of the labels, so calibrating on all of them would flatter one.")
    return _tried(edits, labelled, rubric, held_out[: rounds.options.sample or _HELD_OUT], rounds) if edits else []


def _split(labelled: Labelled) -> tuple[Positions, Positions]:
    """The rows to write edits from, and the rows to try them on. No cluster has rows in both."""
    rows = np.random.default_rng(0).permutation(labelled.rows)
    groups, audit = labelled.result.clusters[rows], labelled.audit[rows]
    if labelled.column or not audit.any():
        audit = np.isin(groups, pd.unique(groups)[::2])
    return rows[~audit], rows[audit & ~np.isin(groups, groups[~audit])]


def _question(labelled: Labelled, rubric: JudgedMetric, cases: pd.DataFrame) -> Write:
    names, dataset = choices(labelled.record), labelled.result.dataset
    shown, room = {"rubric": rubric.to_yaml()}, _MOST_CHARACTERS
    noted_first = cases.iloc[np.argsort(~cases["note"].astype(bool).to_numpy(), kind="stable")]
    for number, case in enumerate(noted_first.head(_CASES_READ).to_dict("records"), 1):
        row = dataset.row(case["row"])
        texts = {name: row.text(name) for name in labelled.record.reads if row.has(name)}
        texts |= {
            "judge_verdict": names.get(case["score"], score(case["score"])),
            "judge_reason": row.get(f"{labelled.record.name}/explanation"),
            "person_verdict": names.get(case["label"], score(case["label"])),
            "person_note": labelled.notes[case["row"]],
        }
        size = sum(len(text or "") for text in texts.values())
        if number == 1 or size <= room:  # A case is shown whole or not at all.
            shown |= {f"case_{number}_{name}": text for name, text in texts.items() if text}
            room -= size
    instruction = _EDITING + _REWORDING * (_parts(rubric) is not None)
    return Write(instruction, shown, "list", rubric.language or "the language of the rubric")


def _parts(rubric: JudgedMetric) -> MetricPromptBuilder | None:
    return parts if isinstance(parts := getattr(rubric, "prompt_template", None), MetricPromptBuilder) else None


def _applied(rubric: JudgedMetric, edit: str) -> JudgedMetric:
    name, _, text = (part.strip() for part in edit.partition(":"))
    if (parts := _parts(rubric)) and name in parts.criteria and text:
        return rubric.replace(prompt_template=parts.replace(criteria={**parts.criteria, name: text}))
    return rubric.replace(guidelines=(*rubric.guidelines, edit))


def _diff(before: JudgedMetric, after: JudgedMetric) -> str:
    lines = unified_diff(before.to_yaml().splitlines(), after.to_yaml().splitlines(), n=0, lineterm="")
    return "\n".join(list(lines)[2:])


def _tried(
    edits: Sequence[Edit], labelled: Labelled, rubric: JudgedMetric, rows: Positions, rounds: Rounds
) -> list[Edit]:
    """The unedited rubric is scored again beside the edits, so that all meet the same judge and votes."""
    classes, groups = labelled.classes, labelled.result.clusters[rows]
    if classes is None or len(rows) < FEWEST_LABELS:
        few = f"it takes {FEWEST_LABELS} labels that the edit did not see, and there are {len(rows)}"
        unknown = Unknown(few if classes else "the labels are on another scale than the scores")
        return [replace(edit, gain=unknown) for edit in edits]
    versions, held_out = [rubric, *(edit.metric for edit in edits)], list(labelled.result.dataset.take(rows))
    verdicts = rounds.verdicts([(version, row) for version in versions for row in held_out])
    given = scores(verdicts).reshape(len(versions), -1)
    before, *afters = np.where(np.isnan(given), np.nan, classes.codes(given) == classes.codes(labelled.labels[rows]))
    tried, tests = [], []
    for edit, after in zip(edits, afters, strict=True):
        both = ~np.isnan(before + after)
        tests.append(test := difference_interval((after - before)[both], groups[both], 1))
        if both.sum() < FEWEST_LABELS or math.isnan(test.low):
            cause = next((each.error for each in verdicts if each.error), "they do not apply, or form one group")
            tried.append(replace(edit, gain=Unknown(f"too few held-out rows were scored ({cause.rstrip('.')})")))
        else:
            then, now = float(before[both].mean()), float(after[both].mean())
            tried.append(replace(edit, before=then, after=now, gain=test, labels=int(both.sum())))
    for number, p_value in enumerate(holm(np.array([test.p_value for test in tests]))):
        if p_value < ALPHA and isinstance(gain := tried[number].gain, Difference):
            tried[number] = replace(tried[number], verdict="better" if gain.mean > 0 else "worse")
    return sorted(tried, key=lambda edit: math.inf if isinstance(edit.gain, Unknown) else -edit.gain.mean)
