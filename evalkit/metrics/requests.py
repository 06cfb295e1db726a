"""The requests that an English prompt makes, in its own words: a checklist that needs no model to write it."""

import re

from evalkit.data.sentences import sentence_spans
from evalkit.metrics.checks import Requirement
from evalkit.metrics.phrasings import QUOTED, quote, with_checks

_VERBS = """add answer avoid begin brainstorm break calculate choose classify compare compose convert correct create
    define describe design develop discuss draft edit elaborate end ensure estimate evaluate exclude expand explain
    extract find finish fix focus format generate give help highlight identify implement include keep limit list make
    mention name outline paraphrase plan propose provide put rank recommend refrain rephrase reply respond return
    rewrite say show solve sort start state suggest summarise summarize tell translate turn use wrap write"""
_REQUEST = re.compile(
    rf"(?:[^,.]{{1,40}}, )?(?:(?:also|and|then|now|first|finally|just|only|always) )?"
    rf"(?:please\b|(?:{'|'.join(_VERBS.split())}|do not|don['’]t|never|be) "
    r"|(?:can|could|would) you |I(?: need| want|['’]d like| would like) )"
    r"|(?:there|(?:your|the)(?: \w+)? (?:response|answer|reply|output)|your \w+|it) (?:should|must|needs to|has to) ",
    re.I,
)
# Any other verb gives itself away by what follows it: "Confirm a refund", "Thank the customer".
_COMMAND = re.compile(
    r"(?!(?:in|on|at|for|with|from|to|as|of|by|if|when|after|before|once|is|are|was|and|but|so|not|all|what|how|here)\b"
    r"|\w+(?:ing|ed|ly|en|day|[^s]s)\b)[a-z]+ (?:an?|the|me|us|this|these|my|our|how|why) ",
    re.I,
)
_MODAL = re.compile(r"\b(?:should|must|allowed)\b", re.I)
_LIST_MARK = re.compile(r"^(?:[-*•]|\d+[.)])\s+")
_PASTED = re.compile(r"```.*?```|\"\"\".*?\"\"\"", re.DOTALL)
_REPEAT = re.compile(
    r"\brepeat\b[^.]*\b(?:request|prompt|question|sentence|text|line)\b|\b(?:request|prompt)\b[^.]*\brepeat\b", re.I
)


def requests_in(prompt: str) -> list[str]:
    """Each sentence that asks for something, with its checks. Background and pasted text are left out.

    >>> requests_in("I run a bakery. Suggest a slogan. Use at most six words.")
    ['Suggest a slogan.', 'Use at most six words. [words <= 6]']
    """
    paragraphs = re.split(r"\n\s*\n", _PASTED.sub("", prompt).strip())
    items = [f"Repeat the request first. [starts {quote(request)}]"] if (request := _to_repeat(prompt)) else []
    introduced = False
    for index, paragraph in enumerate(paragraphs):
        # People put their requests before or after what they paste, or else list them.
        outer = index == 0 or (index == len(paragraphs) - 1 and not introduced)
        for written in _sentences(paragraph):
            sentence = _LIST_MARK.sub("", written)
            if request and re.search(r"\brepeat", sentence, re.I) and sentence not in request:
                continue
            item = _checked(sentence, prompt)
            pasted = introduced and sentence == written
            checked, asks = item != sentence, bool(_REQUEST.match(sentence) or _COMMAND.match(sentence))
            if (checked and (outer or ((asks or _MODAL.search(sentence)) and not pasted))) or (
                (outer or (sentence != written and not introduced)) and (asks or sentence.endswith("?"))
            ):
                items.append(item if asks or checked else f"The response offers an answer to: {item}")
        introduced = paragraph.rstrip().endswith(":")
    return list(dict.fromkeys(items))


def _checked(sentence: str, prompt: str) -> str:
    """Brackets that the prompt itself holds are its words, never checks."""
    try:
        plain = Requirement.read(sentence).wording == sentence
    except ValueError:
        plain = False
    return with_checks(sentence if plain else f"{sentence}.", prompt)


def _sentences(paragraph: str) -> list[str]:
    """A quotation stays whole, with the sentence that holds it."""
    masked = re.sub(QUOTED, lambda quoted: "x" * (len(quoted[0]) - 2) + quoted[0][-2:], paragraph)
    masked = re.sub(r"[.!?](?=\W [a-z])", "x", masked)
    masked = re.sub(r"(?i)(i\.e|e\.g|P\.S)\.(?= (?-i:[^A-Z]))", r"\1x", masked)
    return [paragraph[start:end] for start, end in sentence_spans(masked)]


def _to_repeat(prompt: str) -> str | None:
    """The request that the prompt wants said back: what stands before that wish or, if nothing does, after it."""
    wish = next((span for span in sentence_spans(prompt) if _REPEAT.search(prompt[slice(*span)])), None)
    if wish is None or re.search(r"\b(?:not|never|without|n't) repeat", prompt[slice(*wish)], re.I):
        return None
    return prompt[: wish[0]].strip() or prompt.partition("\n")[2].strip() or None
