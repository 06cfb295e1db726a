"""Immutable settings that check themselves and explain what is wrong."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from evalkit.errors import InputError, did_you_mean


class InvalidFields(InputError):
    """Says what is wrong field by field, so that a form can show each problem beside its field."""

    def __init__(self, owner: str, problems: dict[str, str]) -> None:
        super().__init__(owner, problems)
        self.owner, self.problems = owner, problems

    def __str__(self) -> str:
        problems = (f"{field}: {problem}" if field else problem for field, problem in self.problems.items())
        return f"{self.owner}: {' '.join(problems)}"


class Value(BaseModel):
    """Prints, compares and hashes by its fields, and refuses any that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True)

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as invalid:
            raise InvalidFields(str(fields.get("name") or type(self).__name__), self._explain(invalid)) from None

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed, checked like a new value."""
        return type(self)(**{**dict(self.__repr_args__()), **changes})

    def __hash__(self) -> int:
        return hash((type(self), repr(self)))

    def __repr_args__(self) -> list[tuple[str, Any]]:
        fields = type(self).model_fields
        return [(name, getattr(self, name)) for name, field in fields.items() if getattr(self, name) != field.default]

    @classmethod
    def _explain(cls, invalid: ValidationError) -> dict[str, str]:
        problems: dict[str, str] = {}
        for error in invalid.errors():
            field, cause = str(next(iter(error["loc"]), "")), error.get("ctx", {}).get("error")
            if isinstance(cause, InvalidFields):
                problems |= cause.problems
            elif error["type"] == "extra_forbidden":
                known = cls.model_fields
                problems[field] = f"No such option.{did_you_mean(field, known)} The options are {', '.join(known)}."
            else:
                problems.setdefault(field, str(cause) if cause else f"{error['msg']}.")
        return problems
