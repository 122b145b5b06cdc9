"""A log's problems, kept in a temporary database, so that memory does not grow with the file."""

import logging
import pickle
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import Problem, Tone
from golf.tasks.feedback.choices import find_choices, named_choice
from golf.tasks.feedback.settings import FeedbackSettings
from golf.tasks.feedback.tone import tone_of_rating, usual_scale

logger = logging.getLogger(__name__)
SAMPLED = 2000  # the first problems, from which a log's habits are judged


class FeedbackLog:
    """Takes problems with their ratings, and gives them back with what only the whole log shows."""

    def __init__(self, settings: FeedbackSettings) -> None:
        self._settings = settings
        self._database = sqlite3.connect("", check_same_thread=False)  # on disk, and gone with the process
        self.query("create table log (split text, prompt integer, tone text, rating real, problem blob)")
        self.scale: tuple[float, float] | None = None
        self.choices: tuple[str, ...] = ()

    def add(self, split: str, problem: Problem, rating: float | None) -> None:
        prompt = zlib.crc32(repr(problem.messages).encode())
        tone = problem.logged.tone.value if problem.logged else None
        self.query("insert into log values (?, ?, ?, ?, ?)", split, prompt, tone, rating, pickle.dumps(problem))

    def hold_out(self) -> None:
        """Chooses prompts by their hash. One row of each validates, and its other rows do not train."""
        ((prompts,),) = self.query("select count(distinct prompt) from log")
        count = min(self._settings.held_out, prompts // 10)
        self.query("create table held as select min(rowid) id, prompt from log group by 2 order by 2 limit ?", count)
        self.query("update log set split = null where prompt in (select prompt from held)")
        self.query("update log set split = 'val' where rowid in (select id from held)")

    def problems(self, split: str, limit: int | None, shuffle: bool) -> "LoggedProblems":
        """Keeps at most `limit`, by their prompts' hash if `shuffle`."""
        order, limit = ("prompt", limit) if limit and limit > 0 else ("rowid", -1)
        chosen = f"select rowid id from log where split = ? order by {order if shuffle else 'rowid'} limit ?"
        self.query(f"create table {split} as select id from ({chosen}) order by id", split, limit)
        return LoggedProblems(self, split)

    def learn_habits(self) -> None:
        """Finds the scale of the ratings, and the choices that complaints name."""
        ((lowest, highest),) = self.query("select min(rating), max(rating) from log")
        if given := self._settings.rating_scale:
            self.scale = given[0], given[1]
        elif lowest is not None and not (scale := usual_scale(lowest, highest)):
            logger.warning("every rating is %g, so none is used. Set tasks.feedback.rating_scale=[worst,best].", lowest)
        elif lowest is not None:
            self.scale = scale
        first = self.query("select problem, rating from log where split = 'train' limit ?", SAMPLED)
        problems = (self.restored(*row) for row in first)
        complaints = [one for one in problems if one.logged and one.logged.tone is Tone.COMPLAINT]
        self.choices = tuple(find_choices(complaints) if self._settings.choices is None else self._settings.choices)

    def restored(self, stored: bytes, rating: float | None) -> Problem:
        problem = pickle.loads(stored)
        if not problem.logged:
            return problem
        logged = replace(problem.logged, tone=tone_of_rating(rating, self.scale, problem.logged.tone))
        if logged.tone is Tone.COMPLAINT and not logged.correction:
            logged = replace(logged, correction=named_choice(logged, self.choices))
        return replace(problem, logged=logged)

    def query(self, statement: str, *values: Any) -> Iterator[Any]:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot keep the log in a temporary file: {error}. Set TMPDIR to a larger disk.") from None


class LoggedProblems(Sequence[Problem]):
    def __init__(self, log: FeedbackLog, split: str) -> None:
        self._log, self._split = log, split
        self._rows = f"from {split} join log on log.rowid = id"
        ((self._length,),) = log.query(f"select count(*) from {split}")

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        positions = range(self._length)[index]
        if isinstance(positions, range):
            return [self[position] for position in positions]
        (row,) = self._log.query(f"select problem, rating {self._rows} where {self._split}.rowid = ?", positions + 1)
        return self._log.restored(*row)

    def describe(self) -> dict[str, str]:
        """Returns the plan's lines."""
        log, tones = self._log, Counter[Tone]()
        for tone, rating, count in log.query(f"select tone, rating, count(*) {self._rows} group by 1, 2"):
            tones[tone_of_rating(rating, log.scale, Tone(tone))] += count
        lines = {
            "feedback": f"{tones[Tone.COMPLAINT]} complaints, {tones[Tone.PRAISE]} praise, "
            f"{tones[Tone.NEUTRAL]} empty or neutral"
            + ("; ratings from {:g} (worst) to {:g}".format(*log.scale) if log.scale else "")
        }
        first = self[:SAMPLED]
        if corrections := Counter(one.logged.correction for one in first if one.logged.correction):
            examples = shorten(", ".join(repr(text) for text, _ in corrections.most_common(12)), 150)
            lines["corrections"] = f"{corrections.total()} of the first {len(first)} state the right reply: {examples}"
        return lines
