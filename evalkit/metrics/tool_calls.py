"""Tool calls and trajectories, compared with a reference's."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import compress
from typing import Any, ClassVar, Literal

from evalkit.data.conversations import ToolCall, read_tool_calls, structured
from evalkit.data.dataset import Dataset, Row, missing_cell
from evalkit.data.structures import may_be_structures
from evalkit.errors import RowError
from evalkit.metrics.computed import PASSED, ComputedMetric, short
from evalkit.metrics.verdict import PASS_OR_FAIL, Scale, Verdict

Calls = Sequence[ToolCall]

# Vertex keeps calls as JSON text in the response and the reference.
_OR_ELSE = {"tool_calls": "response", "reference_tool_calls": "reference"}


class _CallsMetric(ComputedMetric):
    @property
    def needs(self) -> tuple[str, ...]:
        return ("tool_calls", "reference_tool_calls")

    def reads(self, dataset: Dataset) -> tuple[str, ...]:
        return tuple(name if name in dataset else _OR_ELSE.get(name, name) for name in self.needs)

    def lacks(self, dataset: Dataset) -> list[str]:
        absent = (name for name in self.needs if name not in dataset)
        return [name for name in absent if not (name in _OR_ELSE and dataset.once(_holds_calls, _OR_ELSE[name]))]


class ToolCallMetric(_CallsMetric):
    """How well a row's calls match the reference's, from 0 to 1. Every call counts, and their order does not.

    >>> import evalkit as ek
    >>> row = {
    ...     "tool_calls": [{"name": "forecast", "arguments": {"city": "Busan", "days": 3}}],
    ...     "reference_tool_calls": [{"name": "forecast", "arguments": {"city": "Seoul", "days": 3}}],
    ... }
    >>> ek.evaluate([row], "tool_call_quality").summary["mean"].tolist()
    [1.0, 1.0, 1.0, 0.5]
    """

    kind: ClassVar[str] = "tool_calls"

    compare: Literal["form", "names", "keys", "values"]

    @property
    def needs(self) -> tuple[str, ...]:
        return ("tool_calls",) if self.compare == "form" else super().needs

    @property
    def scale(self) -> Scale:
        return PASS_OR_FAIL if self.compare in ("form", "names") else Scale(share=True)

    def score_one(self, row: Row) -> Verdict:
        made = _made(row)
        if self.compare == "form":
            if broken := [call for call in made if not call.valid]:
                return short(f"A call needs a name and an object of arguments: {broken[0]}")
            return PASSED if made or _calls_in(row, "reference_tool_calls") == [] else short("No call was made.")
        wanted = _wanted(row)
        if self.compare == "names":
            missing, extra = _differences(made, wanted, lambda call: call.name)
            return short(_listed(missing, extra)) if missing or extra else PASSED
        return self._parameters(made, wanted)

    def _parameters(self, made: Calls, wanted: Calls) -> Verdict:
        """Matching parameters over all that either side has. A call with none counts as one."""
        matched, total, notes = 0, 0, []
        for ours, theirs in _paired(made, wanted, self.compare == "values"):
            if ours is None or theirs is None:
                call = ours or theirs
                total += max(1, len(call.arguments)) if call and call.valid else 1
                notes.append(_listed([theirs] if theirs else [], [ours] if ours else []))
                continue
            keys = ours.arguments.keys() | theirs.arguments.keys()
            wrong = keys - _agreeing(ours, theirs, self.compare == "values")
            matched, total = matched + (len(keys) - len(wrong) if keys else 1), total + (len(keys) or 1)
            if wrong:
                notes.append(f"{ours} differs from {theirs} in {', '.join(sorted(map(str, wrong)))}.")
        return PASSED if matched == total else short("\n".join(notes), matched / total)


class TrajectoryMetric(_CallsMetric):
    """How an agent's sequence of calls compares with the reference's, from 0 to 1. A repeated call counts each time.

    >>> import evalkit as ek
    >>> a, b, c = ({"name": name, "arguments": {}} for name in "abc")
    >>> row = {"tool_calls": [b, a, c], "reference_tool_calls": [a, b]}
    >>> ek.evaluate([row], ["trajectory_in_order_match", "trajectory_recall"]).summary["mean"].tolist()
    [0.0, 1.0]
    """

    kind: ClassVar[str] = "trajectory"

    compare: Literal["exact", "in_order", "any_order", "precision", "recall"]
    match_arguments: bool = True
    """Whether two calls must have the same arguments, as well as the same name, to be the same call."""

    @property
    def scale(self) -> Scale:
        return Scale(share=True) if self.compare in ("precision", "recall") else PASS_OR_FAIL

    def score_one(self, row: Row) -> Verdict:
        made, wanted = _made(row), _wanted(row)
        missing, extra = _differences(made, wanted, self._identity)
        if self.compare == "precision":
            if not made:  # An agent must not look precise by doing nothing.
                return short("No call was made.") if wanted else PASSED
            return short(_listed([], extra), (len(made) - len(extra)) / len(made)) if extra else PASSED
        if self.compare == "recall":
            return short(_listed(missing, []), (len(wanted) - len(missing)) / len(wanted)) if missing else PASSED
        if missing or (extra and self.compare == "exact"):
            return short(_listed(missing, extra if self.compare == "exact" else []))
        remaining = map(self._identity, made)
        if self.compare == "any_order" or all(self._identity(call) in remaining for call in wanted):
            return PASSED
        return short("Every expected call was made, but in another order.")

    def _identity(self, call: ToolCall) -> Hashable:
        return (call.name, _comparable(call.arguments)) if self.match_arguments else call.name


class ToolUsedMetric(_CallsMetric):
    """1 if the agent called `tool_name`, else 0. Without that option, each row names its tool in a `tool_name` column.

    >>> import evalkit as ek
    >>> searched = ek.types.Metric(name="trajectory_single_tool_use", tool_name="search")
    >>> ek.evaluate([{"tool_calls": [{"name": "search", "arguments": {}}]}], searched).summary["mean"].item()
    1.0
    """

    kind: ClassVar[str] = "tool_used"
    column_or_option: ClassVar[str | None] = "tool_name"

    tool_name: str | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return ("tool_calls",) if self.tool_name else ("tool_calls", "tool_name")

    @property
    def scale(self) -> Scale:
        return PASS_OR_FAIL

    def score_one(self, row: Row) -> Verdict:
        tool = self.tool_name or row.text("tool_name")
        return PASSED if any(call.name == tool for call in _made(row)) else short(f"{tool} was never called.")


def _holds_calls(dataset: Dataset, role: str) -> bool:
    """Prose in every row means that the calls are elsewhere, and scoring it would give a plausible 0."""
    if role not in dataset:
        return False
    cells = dataset.frame[dataset.roles[role]]
    maybe = may_be_structures(cells)
    return bool(maybe.any()) and any(map(read_tool_calls, compress(cells, maybe)))


def _calls_in(row: Row, role: str) -> list[ToolCall] | None:
    source = role if row.has(role) else _OR_ELSE[role]
    return row.dataset.once(_read, source, row.position)


def _read(dataset: Dataset, role: str, position: int) -> list[ToolCall] | None:
    return read_tool_calls(dataset.values(role)[position])


def _made(row: Row) -> Calls:
    if (calls := _calls_in(row, "tool_calls")) is not None:
        return calls
    if not row.has("tool_calls") and not row.has("response"):
        raise RowError(missing_cell(row.dataset, "tool_calls" if "tool_calls" in row.dataset else "response"))
    text = row.text("tool_calls" if row.has("tool_calls") else "response").strip()
    attempted = row.has("tool_calls") or (text.startswith(("{", "[")) and isinstance(structured(text), str))
    return [ToolCall("", text)] if text and attempted else []


def _wanted(row: Row) -> Calls:
    calls = _calls_in(row, "reference_tool_calls")
    if calls is None or not all(call.valid for call in calls):
        role = next(name for name in ("reference_tool_calls", "reference") if name in row.dataset)
        raise RowError(
            f"Column {row.dataset.column(role)!r} holds no list of calls in this row. Give each call a 'name' and "
            "an object of 'arguments', or give [] where no call is right."
        )
    return calls


def _comparable(value: Any) -> Hashable:
    """Equal where JSON values are: 1 is 1.0 but not true, and keys have no order. A null argument is an absent one."""
    if isinstance(value, dict):
        return frozenset((key, _comparable(each)) for key, each in value.items() if each is not None)
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    return (bool, value) if isinstance(value, bool) else value if isinstance(value, Hashable) else repr(value)


def _differences(made: Calls, wanted: Calls, identity: Callable[[ToolCall], Hashable]) -> tuple[Calls, Calls]:
    """The expected calls that were not made, and the calls made that were not expected."""

    def beyond(calls: Calls, others: Calls) -> Iterator[ToolCall]:
        left = Counter(map(identity, others))
        for call in calls:
            left[key := identity(call)] -= 1
            if left[key] < 0:
                yield call

    return list(beyond(wanted, made)), list(beyond(made, wanted))


def _listed(missing: Calls, extra: Calls) -> str:
    sides = {"Missing": missing, "Not expected": extra}
    return "\n".join(f"{label}: {', '.join(map(str, calls))}" for label, calls in sides.items() if calls)


def _agreeing(ours: ToolCall, theirs: ToolCall, by_value: bool) -> set[str]:
    shared: set[str] = ours.arguments.keys() & theirs.arguments.keys()
    if by_value:
        return {key for key in shared if _comparable(ours.arguments[key]) == _comparable(theirs.arguments[key])}
    return shared


def _paired(made: Calls, wanted: Calls, by_value: bool) -> Iterator[tuple[ToolCall | None, ToolCall | None]]:
    """Calls of one tool paired so that the most parameters agree, whatever order they came in; then those left."""
    yield from ((call, None) for call in made if not call.valid)
    for name in dict.fromkeys(call.name for call in (*wanted, *made)):
        ours, theirs = (
            [_without_nulls(call) for call in calls if call.name == name and call.valid] for calls in (made, wanted)
        )
        pairs = {0: 0} if ours and theirs else {}
        if pairs and len(ours) + len(theirs) > 2:
            from scipy.optimize import linear_sum_assignment

            weights = [[_affinity(one, other, by_value) for other in theirs] for one in ours]
            pairs = dict(zip(*linear_sum_assignment(weights, maximize=True), strict=True))
        yield from ((call, theirs[pairs[n]] if n in pairs else None) for n, call in enumerate(ours))
        yield from ((None, call) for n, call in enumerate(theirs) if n not in pairs.values())


def _affinity(ours: ToolCall, theirs: ToolCall, by_value: bool) -> int:
    """First the parameters that agree; then, to settle ties, how much pairing the two shrinks the total."""
    sizes = [len(ours.arguments), len(theirs.arguments), len(ours.arguments.keys() | theirs.arguments.keys())]
    agreeing = len(_agreeing(ours, theirs, by_value)) if sizes[2] else 1
    return (agreeing << 20) + max(1, sizes[0]) + max(1, sizes[1]) - max(1, sizes[2])


def _without_nulls(call: ToolCall) -> ToolCall:
    """Strict function calling, and Parquet, write an absent argument as null."""
    if None not in call.arguments.values():
        return call
    return ToolCall(call.name, {key: value for key, value in call.arguments.items() if value is not None})
