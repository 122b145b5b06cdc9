"""Finds the token of an answer's first fault. Without `fault_at` it guesses, and a wrong guess costs one try."""

import bisect
import re
from itertools import islice

from golf.core.chat_format import ChatFormat
from golf.core.text import line_start
from golf.core.types import Sample, Verdict

_QUOTED = re.compile(
    r"`([^`\n]{1,300})`|\"([^\"\n]{1,300})\"|(?<!\w)'([^'\n]{1,300})'(?!\w)"
    r"|[“„«‘「『]\s?([^“”«»’」』\n]{1,300}?)\s?[”“»’」』]"
    r"|: ([A-Za-z_](?:[\w.]{0,99}\w)?)(?=\.?(?:$|\n|\s[A-Z]))"  # as tools write it: "no such column: salary"
)
# As Python, json, PyYAML and compilers write it.
_POSITION = re.compile(r"\bline (\d{1,6})(?:,? col(?:umn)? (\d{1,6}))?|\.[a-z]+:(\d{1,6}):(\d{1,6})\b", re.IGNORECASE)
_FENCE = re.compile(r"^```.*\n", re.MULTILINE)
_MOST_QUOTES = 32
_ELIDED = "..."


def fault_token(sample: Sample, verdict: Verdict, chat: ChatFormat) -> int | None:
    """Returns its index, or None if neither the verdict nor its critique says where it is.

    In an episode it is always a token of the model's: the last before the fault, if that lies in a reply.
    """
    place = cited_place(sample, verdict.feedback) if verdict.fault_at is None else verdict.fault_at
    if place is None:
        return None
    turns = list(zip(sample.turn_starts, sample.turn_spans, strict=False))
    offset, (start, end) = next((turn for turn in reversed(turns) if turn[0] <= place), turns[0])
    ends = range(start + 1, end)
    return start + bisect.bisect(ends, place - offset, key=lambda end: chat.text_length(sample.tokens[start:end]))


def cited_place(sample: Sample, critique: str) -> int | None:
    """Returns the offset in the sample's text of the line and column that the critique gives, or of what it quotes."""
    if (place := _position(sample.answer, critique)) is None:
        places = (_find(quote, sample.answer) for quote in quotes(critique))
        place = min((one for one in places if one is not None), default=None)
    return sample.place_in_text(place)


def quotes(critique: str) -> list[str]:
    found = (one[one.lastindex or 0] for one in islice(_QUOTED.finditer(critique), _MOST_QUOTES))
    return [quote for quote in found if quote != _ELIDED]


def culprits(critique: str, sample: Sample) -> list[str]:
    """Returns the names that it objects to: those which a line of it cites first, and the answer holds."""
    firsts = (quote for line in critique.splitlines()[:_MOST_QUOTES] for quote in quotes(line)[:1])
    return [quote for quote in firsts if re.fullmatch(r"[\w.]+", quote) and _find(quote, sample.answer) is not None]


def without_culprits(critique: str, sample: Sample) -> str:
    """Elides those names, since a small model would copy them."""
    wrong = culprits(critique, sample)

    def elided(found: re.Match[str]) -> str:
        return found[0].replace(quote, _ELIDED) if (quote := found[found.lastindex or 0]) in wrong else found[0]

    return "\n".join(_QUOTED.sub(elided, line, count=1) for line in critique.splitlines())


def _position(answer: str, critique: str) -> int | None:
    """A tool counts lines in the code that it was given, which is the first fenced block if there is one."""
    if not (positions := _POSITION.findall(critique)):
        return None
    line, column = [*map(int, filter(None, positions[-1])), 0][:2]  # a traceback ends at the innermost call
    start = fence.end() if (fence := _FENCE.search(answer)) else 0
    place = line_start(answer[start:], line, column)
    return None if place is None else start + place


def _find(quote: str, answer: str) -> int | None:
    """`age` is not found in `average`."""
    before, after = r"(?<![A-Za-z0-9_])" * quote[0].isalnum(), r"(?![A-Za-z0-9_])" * quote[-1].isalnum()
    found = re.search(before + re.escape(quote) + after, answer)
    return found.start() if found else None
