"""A log's problems, joined to their feedback in a temporary database, so that memory does not grow with the files."""

import logging
import pickle
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from golf.core.errors import UserError
from golf.core.text import shorten
from golf.core.types import DataRow, Message, Problem, Tone
from golf.data.conversations import PROMPT_COLUMNS, SYSTEM_COLUMNS
from golf.data.reading import stream_rows
from golf.logs.exchanges import Exchange, Note, Remarks, entries_in, format_for, no_reply
from golf.logs.formats import HEADER_COLUMNS, LogFormat
from golf.logs.habits import Habits
from golf.tasks.log_settings import FeedbackSettings

logger = logging.getLogger(__name__)
_NAMED_FAULTS = 10
_MOST_COLUMNS = 200
_TABLES = """
    create table log (split text, prompt integer, tone text, problem blob, reply text, next text, logged blob);
    create table ids (id text, split text, reply integer);
    create table notes (reply integer, about text, split text, kind text, name text, text text);
    create index by_id on ids (id);
    create index by_about on notes (about);
    create index by_reply on notes (reply);
"""

Pose = Callable[[DataRow], Sequence[Problem]]  # gives a prompt's problem, or none if it is too long


def prompt_hash(messages: Sequence[Message]) -> int:
    return zlib.crc32(repr(messages).encode())


class FeedbackLog:
    """`read` each file, then `settle` what the feedback says. A bad row is named, and the rest are kept."""

    def __init__(self, settings: FeedbackSettings) -> None:
        self._settings = settings
        self._database = sqlite3.connect("", check_same_thread=False)  # on disk, and gone with the process
        self._database.executescript(_TABLES)
        self._columns: dict[str, bool] = {}  # whether each is used
        self.habits, self.formats = Habits(), Counter[str]()
        self.faults, self.first_fault = 0, ""

    def read(
        self, source: str, split: str, pose: Pose, prompt_column: str = "prompt", needs_reply: bool = True
    ) -> None:
        own = {path.lower() for paths in self._settings.fields.values() for path in paths.split()}
        headers = HEADER_COLUMNS | own | {path.partition(".")[0] for path in own}
        for row in stream_rows(source, prompt_column, self._leave_out, headers):
            if prompt_column in row.fields and prompt_column not in PROMPT_COLUMNS:
                row = replace(row, fields={**row.fields, "prompt": row.fields[prompt_column]})
            name, layout = format_for(row, self._settings)
            self._note_columns(row, layout)
            self.formats[name] += 1
            try:
                if not (entries := entries_in(row, layout)) and needs_reply and not layout.is_wrapped:
                    raise no_reply(row)
                for entry in entries or ([] if needs_reply else [Exchange(row, "", ())]):
                    self._add(entry, split, pose)
            except UserError as error:
                self._leave_out(error)

    def settle(self) -> None:
        joined = "select max(reply) from ids where id = about and ids.split = notes.split"
        self.query(f"update notes set reply = ({joined}) where reply is null")
        ((lost,),) = self.query("select count(distinct about) from notes where reply is null")
        if lost:
            logger.warning("feedback on %d replies is unused, since no file holds those replies", lost)
        counted = self.query(
            "select kind, name, substr(text, 1, 100), count(*) from notes where reply group by 1, 2, 3"
        )
        self.habits = Habits.of(((Note(*note), count) for *note, count in counted), self._settings)
        ((last,),) = self.query("select count(*) from log")
        for place in range(1, last + 1):
            ((reply, following, problem),) = self.query("select reply, next, problem from log where rowid = ?", place)
            notes = [Note(*note) for note in self.query("select kind, name, text from notes where reply = ?", place)]
            try:
                logged = self.habits.logged(reply, notes, following) if reply else None
            except UserError as error:
                self._leave_out(UserError(f"{pickle.loads(problem).row.origin}: {error}"))
                self.query("update log set split = null where rowid = ?", place)
            else:
                tone = logged and logged.tone.value
                self.query("update log set tone = ?, logged = ? where rowid = ?", tone, pickle.dumps(logged), place)

    def tones(self) -> Counter[Tone]:
        found = self.query("select tone, count(*) from log where split = 'train' and tone is not null group by 1")
        return Counter({Tone(tone): count for tone, count in found})

    def keep_only(self, tones: Collection[Tone]) -> None:
        for tone in set(Tone) - set(tones):
            self.query("update log set split = null where tone = ?", tone.value)

    def hold_out(self, most: int, needs_signal: bool) -> None:
        """Chooses prompts by their hash. One row of each validates, and its other rows do not train."""
        usable = "split = 'train'" + " and tone in ('praise', 'complaint')" * needs_signal
        ((prompts,),) = self.query(f"select count(distinct prompt) from log where {usable}")
        chosen = f"select min(rowid) id, prompt from log where {usable} group by 2 order by 2 limit ?"
        self.query(f"create table held as {chosen}", min(most, prompts // 10))
        self.query("update log set split = null where prompt in (select prompt from held)")
        self.query("update log set split = 'val' where rowid in (select id from held)")

    def problems(self, split: str, limit: int | None = None, shuffle: bool = False) -> "LoggedProblems":
        """Keeps at most `limit`, by their prompts' hash if `shuffle`."""
        order, limit = ("prompt", limit) if limit and limit > 0 else ("rowid", -1)
        chosen = f"select rowid id from log where split = ? order by {order if shuffle else 'rowid'} limit ?"
        self.query(f"create table {split} as select id from ({chosen}) order by id", split, limit)
        return LoggedProblems(self, split)

    @property
    def unused_input(self) -> str:
        unused = [*(column for column, is_used in self._columns.items() if not is_used), *self.habits.ignored]
        return shorten(", ".join(dict.fromkeys(unused)), 400) or "none"

    def query(self, statement: str, *values: Any) -> Iterator[Any]:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            raise UserError(f"cannot keep the log in a temporary file: {error}. Set TMPDIR to a larger disk.") from None

    def _add(self, entry: Exchange | Remarks, split: str, pose: Pose) -> None:
        if isinstance(entry, Remarks):
            for note in entry.notes if entry.replaces else ():
                self.query("delete from notes where about = ? and kind = ?", entry.about, note.kind)
            for note in entry.notes:
                self.query("insert into notes values (null, ?, ?, ?, ?, ?)", entry.about, split, *note)
            return
        for problem in pose(entry.row):
            values = (split, prompt_hash(problem.messages), pickle.dumps(problem), entry.reply, entry.next_message)
            self.query("insert into log values (?, ?, null, ?, ?, ?, null)", *values)
            ((place,),) = self.query("select max(rowid) from log")
            for name in entry.ids:
                self.query("insert into ids values (?, ?, ?)", name, split, place)
            for note in entry.notes:
                self.query("insert into notes values (?, null, ?, ?, ?, ?)", place, split, *note)

    def _note_columns(self, row: DataRow, layout: LogFormat) -> None:
        if row.fields.keys() <= self._columns.keys() or len(self._columns) > _MOST_COLUMNS:
            return
        paths = " ".join(value for value in vars(layout).values() if isinstance(value, str)).replace("+", " ").split()
        starts = {*SYSTEM_COLUMNS, "tools", *(path.partition(".")[0] for path in paths)}
        # Of several columns that could hold one thing, only the first is read.
        for kind in ("response", "rating", "comment"):
            present = [path for path in getattr(layout, kind).split() if path in row.fields]
            starts -= set(present[1:]) if not layout.is_wrapped else set()
        for column in row.fields:
            is_used = column.partition(".")[0] in starts or ("*" in starts and ".responses" in column)
            self._columns[column] = self._columns.get(column, False) or is_used

    def _leave_out(self, error: UserError) -> None:
        self.faults, self.first_fault = self.faults + 1, self.first_fault or str(error)
        if self.faults <= _NAMED_FAULTS:
            logger.warning("left out %s", error)
        elif self.faults == _NAMED_FAULTS + 1:
            logger.warning("more rows are left out, and the plan counts them")


class LoggedProblems(Sequence[Problem]):
    def __init__(self, log: FeedbackLog, split: str) -> None:
        self._log, self._split = log, split
        ((self._length,),) = log.query(f"select count(*) from {split}")

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        positions = range(self._length)[index]
        if isinstance(positions, range):
            return [self[position] for position in positions]
        rows = f"from {self._split} join log on log.rowid = id where {self._split}.rowid = ?"
        ((problem, logged),) = self._log.query(f"select problem, logged {rows}", positions + 1)
        return replace(pickle.loads(problem), logged=pickle.loads(logged))
