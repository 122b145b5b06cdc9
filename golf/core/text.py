"""Small operations on text that a model wrote."""

from collections.abc import Sequence
from itertools import takewhile


def shorten(text: str, limit: int) -> str:
    """Returns at most `limit` characters, ending in "..." if some were dropped."""
    if len(text) <= limit:
        return text
    return (text[: max(limit - 3, 0)] + "...")[:limit]


def shared_length(*sequences: Sequence[object]) -> int:
    """Returns the number of characters or tokens that all the sequences start with."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))


def line_start(text: str, line: int, column: int = 0) -> int | None:
    """Returns the offset of a line and column, which count from 1. With no column, it is past the indentation."""
    lines = text.split("\n")
    if not 0 < line <= len(lines):
        return None
    own = lines[line - 1]
    within = min(column - 1, len(own)) if column > 0 else len(own) - len(own.lstrip())
    return sum(len(one) + 1 for one in lines[: line - 1]) + within
