"""Conversations and agent traces, whichever service wrote them."""

from evalkit.data.cells import as_text, plain


def transcript(value: object, speaker: str | None = None) -> str | None:
    """A history or trace as text, a turn to a paragraph; with `speaker`, only that one's turns."""
    turns = plain(value)
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        return as_text(turns)
    kept = [turn for turn in turns if speaker in (None, turn.get("role"))]
    return "\n\n".join(f"{turn.get('role')}: {as_text(turn.get('content'))}" for turn in kept)
