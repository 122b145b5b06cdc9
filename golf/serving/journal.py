"""The file of replies and feedback that `golf serve --log` keeps, and `task=feedback` trains on."""

import asyncio
import fcntl
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from golf.core.errors import UserError

FORMAT_VERSION = 1


class Journal:
    """Only ever appends, a line at a time. One server holds it, and only its user may read it."""

    def __init__(self, path: Path) -> None:
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600), "r+b", buffering=0)
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another server is writing to {path}. Give each server a log of its own.") from None
        except OSError as error:
            raise UserError(f"cannot write to {path}: {error.strerror}.") from None
        self._ids: set[str] = set()
        self._is_torn = False  # a kill or a full disk may have left half a line, which the next must not join
        with path.open("rb") as lines:
            for number, line in enumerate(lines):
                if not number and not b'{"format_version"'.startswith(line.rstrip()[:17]):
                    raise UserError(f"{path} is no log of golf serve. Name another file.")
                self._is_torn = not line.endswith(b"\n")
                with suppress(ValueError, LookupError, TypeError):
                    self._ids.add(json.loads(line)["id"])

    def __contains__(self, reply_id: str) -> bool:
        return reply_id in self._ids

    def add_reply(self, reply_id: str, **fields: Any) -> None:
        """It reaches the disk no later than the first feedback after it."""
        self._append({"id": reply_id, **fields})
        self._ids.add(reply_id)

    async def add_feedback(self, reply_id: str, **fields: Any) -> None:
        """Returns once it is on the disk."""
        self._append({"reply_id": reply_id, **fields})
        await asyncio.to_thread(os.fsync, self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _append(self, record: dict[str, Any]) -> None:
        line = b"\n" * self._is_torn + json.dumps({"format_version": FORMAT_VERSION, **record}).encode() + b"\n"
        self._is_torn = True
        while line:
            line = line[self._file.write(line) :]
        self._is_torn = False
