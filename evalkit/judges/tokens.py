"""Token counts before a call, without the model's tokenizer."""

from evalkit.judges.prompts import prompt_for, schema_for
from evalkit.judges.questions import Choose, Generate, Question

_TEMPLATE = 256  # More than any chat template adds around a message.


def expected_tokens(question: Question) -> tuple[int, int]:
    """Input and output tokens of a typical call. Four bytes a token is about right in any script."""
    if isinstance(question, Choose):
        written = 60 * len(question.items)
    else:
        written = 300 if isinstance(question, Generate) else 120
    return sum(len(text.encode()) // 4 + 8 for text in _texts(question)), written


def most_input_tokens(question: Question) -> int:
    """A bound that holds for any tokenizer, since a token is at least a byte. Some services bill the schema too."""
    schema = "" if isinstance(question, Generate) else str(schema_for(question))
    return sum(len(text.encode()) + _TEMPLATE for text in _texts(question)) + len(schema.encode())


def _texts(question: Question) -> list[str]:
    if isinstance(question, Generate):
        return [message["content"] for message in question.messages]
    return [prompt_for(question)]
