"""Keeps samples on disk, so that an interrupted or repeated command does not pay for them again."""

import fcntl
import hashlib
import json
import logging
from contextlib import suppress
from pathlib import Path
from typing import Any

from golf.core.durable import replacing
from golf.core.errors import UserError
from golf.core.ownership import set_aside
from golf.core.reasoning import recorded_text, text_record
from golf.core.types import Sample, StopReason

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1

Record = dict[str, Any]


def digest(value: Any) -> str:
    """Hashes a JSON value. Stored files are found by it, so it must never change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


class RecordFile:
    """A JSON Lines file that one command at a time appends to. Of the records with one `key`, the last counts.

    A `header` is the file's first line, and a damaged line below it is refused. Without one, such a line is skipped.
    `stamp` stands for what else decided the records, and is None if that cannot be known. Unless `reuse` is set, a file
    with another stamp, or an unknown one, is set aside.
    """

    def __init__(self, path: Path, key: str, header: Record | None = None, stamp: str | None = "", reuse: bool = False):
        self.path, self._key, self._stamp = path, key, stamp
        self._open(header)
        if not reuse and any(stamp is None or one.get("stamp", "") != stamp for one in self.records.values()):
            set_aside(path, "may come from another model or grader (--reuse takes such a file)")
            self.close()
            self._open(header)

    def _open(self, header: Record | None) -> None:
        path = self.path
        self.records: dict[Any, Record] = {}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("a+b")
        except OSError as error:
            raise UserError(f"Cannot write to {path.parent}: {error.strerror}. Set --output-dir.") from None
        try:
            self._read(json.dumps(header, sort_keys=True, default=str) if header else None)
        except BaseException:
            self.close()
            raise

    def add(self, record: Record) -> None:
        record = record if self._stamp == "" else record | {"stamp": self._stamp}
        self.records[record[self._key]] = record
        self._write(json.dumps(record))

    def get(self, request: Any) -> Sample | None:
        """Returns the reply that `put` saved for exactly this request."""
        return _as_sample(self.records.get(digest(request)[:32]))

    def put(self, request: Any, reply: Sample, **labels: Any) -> None:
        """Saves a reply. The labels are for people who read the file."""
        self.add({**labels, **_as_record(reply), self._key: digest(request)[:32], "format_version": FORMAT_VERSION})

    def close(self) -> None:
        with suppress(OSError):  # a failed write has been named
            self._file.close()

    def _read(self, header: str | None) -> None:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"The same evaluation is already writing {self.path}. Wait for it.") from None
        self._file.seek(0)
        whole = 0
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):  # the write that was interrupted
                break
            whole += len(line)
            if header and number == 1:
                if line != f"{header}\n".encode():
                    raise UserError(f"{self.path} holds another evaluation. Move it away.")
                continue
            try:
                record = json.loads(line)
                self.records[record[self._key]] = record
            except (ValueError, KeyError, TypeError):
                if header:
                    raise UserError(f"{self.path}, line {number} is damaged. Delete that line.") from None
        self._file.truncate(whole)
        if header and not whole:
            self._write(header)

    def _write(self, line: str) -> None:
        try:
            self._file.write(f"{line}\n".encode())
            self._file.flush()
        except OSError as error:
            raise UserError(f"Cannot write {self.path}: {error.strerror}. Mend that and run again to resume.") from None


class ReplyCache:
    """`RecordFile`'s `get` and `put` with a file for each reply, so that many machines can share it without locks.

    It only saves time and money, so a damaged entry is a miss and a full disk is a warning. Without `reuse` it gives
    back only what it was given itself, since a name can come to stand for another model.
    """

    def __init__(self, folder: str, reuse: bool) -> None:
        self._reuse, self._own = reuse, set[Path]()
        self._folder = Path(folder).expanduser() / f"v{FORMAT_VERSION}"
        self._warned = False

    def get(self, request: Any) -> Sample | None:
        try:
            path = self._path(request)
            return _as_sample(json.loads(path.read_bytes())) if self._reuse or path in self._own else None
        except (OSError, ValueError):
            return None

    def put(self, request: Any, reply: Sample) -> None:
        try:
            with replacing(self._path(request)) as partial:
                partial.write_text(json.dumps(_as_record(reply)))
            self._own.add(self._path(request))
        except OSError as error:
            if not self._warned:
                logger.warning("Replies are not being cached in %s: %s", self._folder, error)
            self._warned = True

    def _path(self, request: Any) -> Path:
        name = digest(request)
        return self._folder / name[:2] / f"{name[2:]}.json"


def _as_record(reply: Sample) -> Record:
    return {**text_record(reply.text), "stop": reply.stop.value}


def _as_sample(record: Any) -> Sample | None:
    try:
        return Sample(recorded_text(record), StopReason(record["stop"]))
    except (ValueError, LookupError, TypeError):
        return None
