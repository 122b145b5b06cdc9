"""We replace or delete only what we made. Whatever else is in the way is refused, or set aside."""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from golf.core import durable
from golf.core.errors import UserError

logger = logging.getLogger(__name__)
_RECEIPT = "golf.json"


def set_aside(path: Path, reason: str) -> None:
    names = (path.with_name(f"{path.stem}.replaced-{number}{path.suffix}") for number in count(1))
    durable.rename(path, aside := next(name for name in names if not name.exists()))
    logger.warning("%s %s, so it is now %s", path, reason, aside.name)


def make_way(path: Path, mark: bytes) -> None:
    """Sets aside a file that is about to be replaced, unless it has `mark` near one of its ends, as ours have."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        start = file.read(2**20)
        file.seek(max(0, path.stat().st_size - 2**20))
        is_ours = mark in start or mark in file.read()
    if not is_ours:
        set_aside(path, "was not written by GOLF")


def receipt(folder: Path, source: Path) -> dict[str, Any] | None:
    """Returns what `new_folder` noted, if it made the folder from `source` and nobody has touched its files since."""
    try:
        noted = json.loads((folder / _RECEIPT).read_bytes())
        return noted if (noted["source"], noted["files"]) == (_name_of(source), _listing(folder)) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def is_in_the_way(target: Path, source: Path) -> bool:
    is_empty = target.is_dir() and not any(target.iterdir())
    return target.is_symlink() or (target.exists() and not is_empty and not receipt(target, source))


@contextmanager
def new_folder(target: Path, source: Path, **notes: Any) -> Iterator[Path]:
    """Yields a folder to fill, which then becomes `target`. It replaces only what it made of the same `source`."""
    if is_in_the_way(target, source):
        raise UserError(f"{target} holds files that GOLF did not make from {source}. Name another folder.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=f".{target.name}.", suffix=".partial", dir=target.parent)
    except OSError as error:
        raise UserError(f"Cannot write to {target.parent}: {error.strerror}. Name another folder.") from None
    with scratch:
        (partial := Path(scratch.name, "new")).mkdir()
        with durable.naming_a_full_disk(target.parent):
            yield partial
        (partial / _RECEIPT).write_text(json.dumps({"source": _name_of(source), "files": _listing(partial), **notes}))
        if target.exists():
            shutil.move(target, Path(scratch.name, "old"))
        durable.rename(partial, target)


def _name_of(source: Path) -> str:
    """A digest, since the folder may be published."""
    return hashlib.sha256(bytes(source.resolve())).hexdigest()[:16]


def _listing(folder: Path) -> dict[str, list[int]]:
    files = {str(path.relative_to(folder)): path.lstat() for path in folder.rglob("*") if not path.is_dir()}
    return {name: [found.st_size, int(found.st_mtime)] for name, found in files.items() if name != _RECEIPT}
