"""Finds where an answer first breaks a constraint."""

import bisect
import re

from golf.tasks.instructions.arguments import Comparison
from golf.tasks.instructions.catalogue import Constraint

#: An answer that breaks one of these may only have ended too soon.
_ABOUT_THE_END = (
    *("startend:end_checker", "last_word:last_word_answer", "detectable_content:postscript"),
    *("keywords:existence", "detectable_content:number_placeholders", "detectable_format:number_highlighted_sections"),
)


def first_break(constraint: Constraint, answer: str) -> int:
    """Takes a broken constraint. One that the first word keeps, such as "no commas", breaks at a later word or mark."""
    pieces = [*re.finditer(r"\w+|\S", answer)]
    if constraint.id in _ABOUT_THE_END or Comparison.AT_LEAST in constraint.arguments.values():
        return len(answer.rstrip())

    def is_broken(piece: re.Match[str]) -> bool:
        return not constraint.check(answer[: piece.end()]).followed

    if not pieces or is_broken(pieces[0]):
        return 0
    return pieces[bisect.bisect(pieces, False, hi=len(pieces) - 1, key=is_broken)].start()
