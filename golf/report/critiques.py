"""The commonest critiques over a run, which show the faults that were learnt away and those that remain."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from golf.core.text import shorten

_PERIODS, _SHOWN, _LINES = 8, 10, 4
_GAP = "…"
_PARTICULARS = re.compile(r"""`[^`]*`|"[^"]*"|(?<!\w)'[^']*'(?!\w)|\d+(?:[.,]\d+)*""")


class CritiqueCounts:
    """Lines that differ only in their numbers and quoted passages count as one."""

    def __init__(self) -> None:
        self._attempts = Counter[int]()
        self._by_step = defaultdict[int, Counter[str]](Counter)

    def add(self, step: int, attempts: Iterable[Mapping[str, Any]]) -> None:
        for attempt in attempts:
            self._attempts[step] += attempt["score"] is not None
            if attempt["score"] is not None and not attempt["passed"]:
                lines = filter(None, map(str.strip, attempt["critique"].splitlines()[:_LINES]))
                self._by_step[step].update({_PARTICULARS.sub(_GAP, shorten(line, 200)) for line in lines})

    def table(self) -> dict[str, Any]:
        """Gives, for each period of steps, the share of the graded attempts that drew each critique."""
        steps = sorted(+self._attempts)
        count = min(_PERIODS, len(steps))
        periods = [steps[at * len(steps) // count : (at + 1) * len(steps) // count] for at in range(count)]
        overall = Counter[str]()
        for counts in self._by_step.values():
            overall.update(counts)

        def share(text: str, period: list[int]) -> float:
            return sum(self._by_step[step][text] for step in period) / sum(self._attempts[step] for step in period)

        rows = [
            {"text": text, "search": max(text.split(_GAP), key=len), "shares": [share(text, one) for one in periods]}
            for text, times in sorted(overall.items(), key=lambda item: (-item[1], item[0]))[:_SHOWN]
            if times > 1
        ]
        return {"periods": [[period[0], period[-1]] for period in periods], "rows": rows}
