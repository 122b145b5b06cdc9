"""Finds a response's marked answer: a box, a marker, a JSON field, or a reply that is the answer and nothing else."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from golf.data.cells import structure_in
from golf.tasks.math.dates import HALF_OF_DAY
from golf.tasks.math.notation import SCALE
from golf.tasks.math.units import unit_at_start

_BOX_TOKEN = re.compile(r"(?P<box>\\(?:boxed|fbox) ?\{)|\\boxed (?P<unbraced>-?[\d.]*\d)|\\.|[{}]")
_DECORATION = re.compile(r"\\(?:text|mathrm|q?quad|[,;()\[\] ])|[${}*]|\b[a-zA-Z](?:_\w)? ?=")
_BETWEEN_BOXES = re.compile(r"[\s,;/]*(?:[^\W\d]+\s*)?")  # at most one word, such as "and" or "or"
_ANOTHER_VALUE = re.compile(r"[ ,]*or (?:[a-z]+ )?(-?[\d.,/]*\d|\(?[A-Z]\b)")
_MARKER = re.compile(
    r"####(?! \d\d?[.)] [^\n.]{1,80}\n)|<answer>|^[#* ]{0,9}(?:final )?answer\**$"
    r"|(?<!our )\b(?:answers?|antwort|réponse|respuesta|resposta|risposta|antwoord|ответ)\**"
    r"(?: ?[:：=]| (?:is|are|ist|lautet|est|es|é|è)\b)|(?:答案|答え|정답)\**(?: ?[:：]|[是为為は은])",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_END = re.compile(
    r"(?<![ap]\.m)(?<!\\)[.!](?:\s|$)|[\n。]|</answer>"
    r"|(?:, (?!or\b|and\b)(?=[a-z]{2})| because | since )(?=[^\d\n]*(?:\n|$))"
)
_NEXT_QUESTION = re.compile(r"\n(?:Question|Problem|Q)(?: \d+)?:")  # as a base model goes on
_FENCED = re.compile(r"```(?:json)?\s*(\{[^`]*\})\s*```\s*$")
_NUMBER = re.compile(r"(?<![\w.])-?\d{1,99}(?:,\d{3})*(?:\.\d{1,99})?(?:/\d{1,99})?")
_WINDOW = 500  # characters after a mark in which its value must lie
_MAX_MARKERS = 50  # tried from the end, so that a looping answer costs no more than a plain one


@dataclass(frozen=True)
class FinalAnswer:
    values: tuple[str, ...]  # more than one for a list of solutions, or a hedge
    end: int = field(default=0, compare=False)
    boxed: bool = False


def marked_answer(text: str, is_value: Callable[[str], bool], truncated: bool, box_decides: bool) -> FinalAnswer | None:
    """The last mark wins. `is_value` tells the kind of thing that was asked for from other words after a marker."""
    for question in list(_NEXT_QUESTION.finditer(text))[:1]:
        if own := _last_mark(text[: question.start()], is_value, False, box_decides):
            return own
    text = text.strip()
    fields = structure_in(fenced[1] if (fenced := _FENCED.search(text[-10 * _WINDOW :])) else text[: 20 * _WINDOW])
    named = {str(key).lower(): value for key, value in fields.items()} if isinstance(fields, dict) else {}
    if (given := named.get("final_answer", named.get("answer"))) is not None:
        return last_box(str(given)) or FinalAnswer(tuple(map(str, given if isinstance(given, list) else [given])))
    if (marked := _last_mark(text, is_value, truncated, box_decides)) or truncated:
        return marked
    is_bare = 0 < len(text) <= _WINDOW and not re.search(r"[.?!]\s|\?|\n(?!\\)", text) and is_value(text)
    return FinalAnswer((text,)) if is_bare else None


def last_number(text: str) -> FinalAnswer | None:
    return FinalAnswer((numbers[-1],)) if (numbers := _NUMBER.findall(text[-_WINDOW:])) else None


def last_box(text: str) -> FinalAnswer | None:
    """Returns the last complete box, with the boxes beside it, and any unit or other value that follows at once."""
    if not (boxes := _boxes(text)):
        return None
    start, end, value = boxes.pop()
    after = " ".join(_DECORATION.sub(" ", text[end : end + _WINDOW].partition("\n")[0]).split())
    unit = found[0] if (found := re.match(rf"{SCALE}|{HALF_OF_DAY}", after)) else unit_at_start(after)
    values = [rf"{value}\text{{ {unit}}}" if unit and value[-1].isdigit() else value]
    values += [other[1]] if (other := _ANOTHER_VALUE.match(after)) and r"\boxed" not in after else []
    for earlier_start, earlier_end, earlier_value in reversed(boxes):
        if start - earlier_end > _WINDOW or not _BETWEEN_BOXES.fullmatch(_DECORATION.sub(" ", text[earlier_end:start])):
            break
        values.insert(0, earlier_value)
        start = earlier_start
    return FinalAnswer(tuple(values), end, boxed=True)


def _last_mark(text: str, is_value: Callable[[str], bool], truncated: bool, box_decides: bool) -> FinalAnswer | None:
    if (box := last_box(text)) and box_decides:
        return box
    for marker in reversed(list(_MARKER.finditer(text, box.end if box else 0))[-_MAX_MARKERS:]):
        window = text[marker.end() : marker.end() + _WINDOW]
        rest = window.lstrip(" \n:：*=")
        value = _SENTENCE_END.split(rest)[0]
        if value.strip() and is_value(value):
            # A value that touches the cut may have lost digits.
            return None if truncated and value == rest else FinalAnswer((value,))
    return box


def _boxes(text: str) -> list[tuple[int, int, str]]:
    """Returns the start, end and content of each box that is closed, not empty, and holds no other."""
    boxes: list[tuple[int, int, str]] = []
    opened: list[re.Match[str]] = []
    for token in _BOX_TOKEN.finditer(text):
        if token["unbraced"]:
            boxes.append((token.start(), token.end(), token["unbraced"]))
        elif token["box"] or token[0] == "{":
            opened.append(token)
        elif token[0] == "}" and opened:
            opening = opened.pop()
            innermost = not boxes or boxes[-1][0] < opening.start()
            if opening["box"] and innermost and (content := text[opening.end() : token.start()].strip()):
                boxes.append((opening.start(), token.end(), content))
    return boxes
