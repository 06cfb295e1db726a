"""Everyday checks that code can decide: a phrase, a pattern, a number, JSON."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, ClassVar, Literal
from unicodedata import normalize

from pydantic import NonNegativeFloat, field_validator, model_validator

from evalkit.data.cells import as_text, references_in
from evalkit.data.dataset import Row, missing_cell
from evalkit.errors import RowError
from evalkit.metrics.checks import refuse_constant
from evalkit.metrics.computed import PASSED, ComputedMetric, short
from evalkit.metrics.verdict import PASS_OR_FAIL, Scale, Verdict

_PATTERN_SECONDS = 1
_NUMBER = re.compile(
    r"""
    (?P<sign> (?<![A-Za-z\d)%]) [-−] [$€£¥₩]? )?      # a hyphen between two things is no sign
    (?P<size> (?: \d{1,3} (?:,\d{3})+ (?!\d) | \d+ ) (?:\.\d+)? | (?<![\w.]) \.\d+ )
    (?P<power> [eE] [-+]? \d{1,3} (?!\d) )?
    (?: / (?P<below> [1-9]\d* ) )?
    """,
    re.VERBOSE,
)
_FENCED = re.compile(r"\s*```(?:json)?[ \t]*\r?\n(.*)```\s*", re.DOTALL | re.IGNORECASE)


class _Check(ComputedMetric):
    @property
    def scale(self) -> Scale:
        return PASS_OR_FAIL


class ContainsMetric(_Check):
    """1 if the response contains `text`, or else the reference (any one, where a row has several).

    >>> import evalkit as ek
    >>> metric = ek.types.Metric(name="contains", text=["refund", "14 days"], require="all")
    >>> ek.evaluate([{"response": "Refunds take 14 days."}], metric).summary["mean"].item()
    1.0
    """

    kind: ClassVar[str] = "contains"

    text: tuple[str, ...] = ()
    require: Literal["any", "all", "none"] = "any"
    ignore_case: bool = True

    @field_validator("text", mode="before")
    @classmethod
    def _one_or_several(cls, text: Any) -> Any:
        texts = [text] if isinstance(text, str) else text
        if isinstance(texts, list | tuple) and (not texts or "" in texts):
            raise ValueError("Give at least one text, and no empty one: every response contains that.")
        return texts

    @property
    def needs(self) -> tuple[str, ...]:
        return ("response",) if self.text else ("response", "reference")

    def score_one(self, row: Row) -> Verdict:
        response = self._folded(row.text("response"))
        found = {text: self._folded(text) in response for text in self.text or _references(row)}
        if self.require == "none":
            present = [text for text in found if found[text]]
            return short(f"Found: {', '.join(map(repr, present))}") if present else PASSED
        if (all if self.require == "all" else any)(found.values()):
            return PASSED
        return short(f"Not found: {', '.join(repr(text) for text in found if not found[text])}")

    def _folded(self, text: str) -> str:
        return normalize("NFC", text.casefold() if self.ignore_case else text)


class RegexMetric(_Check):
    """1 if `pattern` occurs in the response. Without that option, each row has its own in a `pattern` column.

    >>> import evalkit as ek
    >>> metric = ek.types.Metric(name="regex", pattern=r"[A-D]", full_match=True)
    >>> ek.evaluate([{"response": "B"}, {"response": "B, I think"}], metric).table["regex/score"].tolist()
    [1.0, 0.0]
    """

    kind: ClassVar[str] = "regex"
    column_or_option: ClassVar[str | None] = "pattern"

    pattern: str | None = None
    full_match: bool = False
    """Whether it must match the whole response, outer whitespace aside."""

    @field_validator("pattern", mode="before")
    @classmethod
    def _compiles(cls, pattern: Any) -> Any:
        if isinstance(pattern, re.Pattern):
            letters = {"a": re.ASCII, "i": re.IGNORECASE, "m": re.MULTILINE, "s": re.DOTALL, "x": re.VERBOSE}
            flags = "".join(letter for letter, flag in letters.items() if pattern.flags & flag)
            pattern = f"(?{flags}){pattern.pattern}" if flags else pattern.pattern
        if isinstance(pattern, str):
            _refusing(_compiled, pattern)
        return pattern

    @property
    def needs(self) -> tuple[str, ...]:
        return ("response", "pattern") if self.pattern is None else ("response",)

    def score_one(self, row: Row) -> Verdict:
        pattern = _compiled(row.text("pattern") if self.pattern is None else self.pattern)
        response = row.text("response")
        find, text = (pattern.fullmatch, response.strip()) if self.full_match else (pattern.search, response)
        try:
            return PASSED if find(text, timeout=_PATTERN_SECONDS) else short(f"No match for {pattern.pattern}")
        except TimeoutError:
            raise RowError(f"The pattern took over {_PATTERN_SECONDS} s on this response. Simplify it.") from None


class NumericMetric(_Check):
    """1 if the last number in the response is the reference's. It reads 1,234.5, -3, 2e-3 and 3/4.

    >>> import evalkit as ek
    >>> row = {"response": "Twelve at $104.50 come to $1,254.00.", "reference": 1254}
    >>> ek.evaluate([row], "numeric_match").summary["mean"].item()
    1.0
    """

    kind: ClassVar[str] = "numeric"

    which: Literal["last", "first", "any"] = "last"
    """The number in the response that is its answer."""
    rel_tol: NonNegativeFloat = 0
    abs_tol: NonNegativeFloat = 0
    """A match lies within `abs_tol` of the reference, or within `rel_tol` times its size."""

    def score_one(self, row: Row) -> Verdict:
        given = _numbers(row.text("response"))
        wanted = [number for text in _references(row) for number in _numbers(text)[-1:]]
        if not wanted:
            raise RowError(f"The reference, {row.text('reference')[:80]!r}, holds no number.")
        answers = {"last": given[-1:], "first": given[:1], "any": given}[self.which]
        if any(self._matches(answer, number) for answer in answers for number in wanted):
            return PASSED
        said = ", ".join(map(str, answers)) or "no number"
        return short(f"The response gives {said}, and the reference {' or '.join(map(str, wanted))}.")

    def _matches(self, answer: Decimal, wanted: Decimal) -> bool:
        if answer == wanted:
            return True
        # A reference that was computed in floating point, such as 0.30000000000000004, is not exact.
        noise = 1e-14 if wanted != wanted.to_integral_value() else 0
        slack = max(Decimal(str(self.abs_tol)), Decimal(str(max(self.rel_tol, noise))) * abs(wanted))
        return abs(answer - wanted) <= slack


class JsonMetric(_Check):
    """1 if the response is JSON and nothing else.

    >>> import evalkit as ek
    >>> rows = [{"response": '{"a": 1}'}, {"response": "{'a': 1}"}]
    >>> ek.evaluate(rows, "json_valid").table["json_valid/score"].tolist()
    [1.0, 0.0]
    """

    kind: ClassVar[str] = "json"

    allow_fence: bool = False
    """Whether a Markdown code fence around the JSON is forgiven."""

    @property
    def needs(self) -> tuple[str, ...]:
        return ("response",)

    def score_one(self, row: Row) -> Verdict:
        text = row.text("response")
        fenced = _FENCED.fullmatch(text)
        try:
            data = json.loads(fenced[1] if fenced and self.allow_fence else text, parse_constant=refuse_constant)
        except ValueError as error:
            hint = " It is in a code fence, which allow_fence=True forgives." if fenced and not self.allow_fence else ""
            return short(f"Not JSON: {error}.{hint}")
        return self._check(data, row)

    def _check(self, data: Any, row: Row) -> Verdict:
        return PASSED


class JsonSchemaMetric(JsonMetric):
    """1 if the response is JSON that fits `schema`: a JSON Schema or a pydantic model, or else a `schema` column.

    >>> import evalkit as ek
    >>> metric = ek.types.Metric(name="json_schema", schema={"type": "object", "required": ["city"]})
    >>> ek.evaluate([{"response": "{}"}], metric).table["json_schema/explanation"].item()
    "$: 'city' is a required property"
    """

    kind: ClassVar[str] = "json_schema"
    column_or_option: ClassVar[str | None] = "schema"

    json_schema: dict[str, Any] | None = None
    """Given as `schema=`, a name that pydantic keeps for itself."""

    @model_validator(mode="before")
    @classmethod
    def _from_schema(cls, fields: Any) -> Any:
        if isinstance(fields, Mapping) and "schema" in fields:
            fields = dict(fields)
            schema = fields.pop("schema")
            fields["json_schema"] = schema.model_json_schema() if hasattr(schema, "model_json_schema") else schema
        return fields

    @field_validator("json_schema")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is not None:
            _refusing(_validator, as_text(schema) or "")
        return schema

    @property
    def needs(self) -> tuple[str, ...]:
        return ("response", "schema") if self.json_schema is None else ("response",)

    def _check(self, data: Any, row: Row) -> Verdict:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        validator = _validator(row.text("schema") if self.json_schema is None else json.dumps(self.json_schema))
        try:
            problem = best_match(validator.iter_errors(data))
        except Unresolvable as error:
            raise RowError(f"The schema refers to {error.ref!r}, which is not inside it. Nothing is fetched.") from None
        return PASSED if problem is None else short(f"{problem.json_path}: {problem.message}")


def _references(row: Row) -> list[str]:
    if not (references := [text.strip() for text in references_in(row.get("reference")) if text.strip()]):
        raise RowError(missing_cell(row.dataset, "reference"))
    return references


def _numbers(text: str) -> list[Decimal]:
    numbers = []
    for sign, size, power, below in _NUMBER.findall(text):
        number = Decimal(f"{'-' * bool(sign)}{size.replace(',', '')}{power}")
        numbers.append(number / Decimal(below) if below else number)
    return numbers


@lru_cache(256)
def _compiled(pattern: str) -> Any:
    import regex  # Unlike `re`, it can give up on a pattern that backtracks without end.

    try:
        return regex.compile(normalize("NFC", pattern))
    except regex.error as error:
        raise RowError(f"{pattern!r} is not a regular expression: {error}.") from None


@lru_cache(256)
def _validator(schema_text: str) -> Any:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    try:
        schema = json.loads(schema_text)
        kind = validator_for(schema, Draft202012Validator) if isinstance(schema, dict) else Draft202012Validator
        kind.check_schema(schema)
    except (ValueError, SchemaError) as error:
        raise RowError(f"This is not a JSON Schema: {getattr(error, 'message', error)}.") from None
    return kind(schema, registry=Registry())  # The default registry would fetch a remote $ref.


def _refusing(build: Any, setting: str) -> None:
    """What would fail one row when it comes from a column is wrong for the whole metric when it is an option."""
    try:
        build(setting)
    except RowError as problem:
        raise ValueError(str(problem)) from None
