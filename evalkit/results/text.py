"""A result as plain text, for terminals and logs."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalkit.results.result import Result


def describe(result: "Result") -> str:
    return result.summary.to_string(index=False, float_format="{:.3f}".format, na_rep="")
