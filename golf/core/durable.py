"""Writing files so that they survive a crash, and finding out whether a checkpoint did."""

import errno
import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from golf.core.errors import RunFailed

CHECKSUMS = "checksums.json"
_NEARLY_FULL = 2**20  # bytes
_TOO_FULL_TO_SAVE = 2**30  # a disk may show some room again by the time that a failed write is reported


@contextmanager
def replacing(path: Path, only_writer: bool = False) -> Iterator[Path]:
    """Yields a path to write to, which then takes the place of `path`. No reader and no crash ever sees half of it.

    The `only_writer` of a file always gets the same path, so it overwrites whatever a killed process left there.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.partial" if only_writer else f".{path.name}.{uuid4().hex[:8]}.partial")
    try:
        yield partial
        flush(partial)
        rename(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def replace_text(path: Path, text: str) -> None:
    """`replacing` for a text that one process at a time writes, as in a run's folder."""
    with replacing(path, only_writer=True) as partial:
        partial.write_text(text, encoding="utf-8")


def rename(source: Path, target: Path) -> None:
    source.replace(target)
    _flush_folder(target.parent)


def remove(folder: Path) -> None:
    """Deletes a folder. It is renamed first, so that a crash leaves no half of it to be taken for the whole."""
    doomed = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(doomed, ignore_errors=True)
    folder.rename(doomed)
    shutil.rmtree(doomed, ignore_errors=True)


def check_space(folder: Path, least: int = _NEARLY_FULL) -> None:
    if (free := shutil.disk_usage(folder).free) < least:
        raise RunFailed(f"the disk that holds {folder} is full, with {free // 2**20} MiB left. Free some space.")


@contextmanager
def naming_a_full_disk(folder: Path) -> Iterator[None]:
    """Explains a failure, since torch and safetensors each report a full disk in a way of their own."""
    try:
        yield
    except Exception as error:
        if os.strerror(errno.ENOSPC) in str(error):  # the writer may have removed its half
            raise RunFailed(f"the disk that holds {folder} is full. Free some space.") from None
        check_space(folder, _TOO_FULL_TO_SAVE)
        raise


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def seal(folder: Path) -> None:
    """Flushes a checkpoint to the disk, and then adds each file's size and checksum to it."""
    paths = sorted(folder.rglob("*"))
    files = [path for path in paths if path.is_file() and path.name != CHECKSUMS]
    for path in paths:
        (_flush_folder if path.is_dir() else flush)(path)
    listing = {
        file.relative_to(folder).as_posix(): {"bytes": file.stat().st_size, "crc32": checksum}
        for file, checksum in zip(files, _checksums(files), strict=True)
    }
    replace_text(folder / CHECKSUMS, json.dumps(listing, indent=2))


def is_sealed(folder: Path) -> bool:
    return (folder / CHECKSUMS).exists()


def holds_only_what_was_sealed(folder: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        sealed = {CHECKSUMS, *json.loads((folder / CHECKSUMS).read_bytes())}
        return all(path.is_dir() or path.relative_to(folder).as_posix() in sealed for path in folder.rglob("*"))
    return False


def damage(folder: Path) -> str | None:
    """Says what is wrong with a checkpoint. An error in reading it is raised, since that may pass."""
    if not is_sealed(folder):
        return _damage_without_checksums(folder)
    try:
        listing = json.loads((folder / CHECKSUMS).read_bytes())
        expected = {name: (entry["bytes"], entry["crc32"]) for name, entry in listing.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        return f"{CHECKSUMS} cannot be read"
    for name, (size, _) in expected.items():
        if not (folder / name).is_file():
            return f"{name} is missing"
        if (found := (folder / name).stat().st_size) != size:
            return f"{name} has {found} bytes, not {size}"
    checksums = zip(expected, _checksums([folder / name for name in expected]), strict=True)
    return next((f"{name} has changed" for name, checksum in checksums if checksum != expected[name][1]), None)


def _damage_without_checksums(folder: Path) -> str | None:
    """Plain verl writes none. But torch's files are zip archives, which end in an index that a cut-off one lacks."""
    if not any(path.is_file() for path in (folder / "actor").rglob("*")):
        return "it has no actor"
    cut_off = (path for path in sorted(folder.rglob("*.pt")) if not zipfile.is_zipfile(path))
    return next((f"{path.relative_to(folder)} is cut off" for path in cut_off), None)


def _checksums(files: list[Path]) -> list[int]:
    with ThreadPoolExecutor(8) as threads:  # each rank has files of its own, and zlib releases the GIL
        return list(threads.map(_checksum, files))


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**22):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _flush_folder(folder: Path) -> None:
    with suppress(OSError):  # some network file systems cannot
        flush(folder)
