"""Finds a benchmark's published files in a local folder, or downloads them once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data.downloading import download
from golf.data.reading import read_rows
from golf.evaluation.judged.asking import require_placeholders

GITHUB = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class Checkout:
    """A checkout of the authors' repository or a folder in it, either here or under the benchmark's name."""

    path: Path
    benchmark: str = ""

    def find(self, name: str) -> Path | None:
        parts, roots = PurePosixPath(name).parts, (self.path / self.benchmark, self.path)
        candidates = (root.joinpath(*parts[start:]) for root in roots for start in range(len(parts)))
        return next(filter(Path.is_file, candidates), None)

    def get(self, name: str) -> Path:
        if found := self.find(name):
            return found
        raise UserError(f"{self.path} does not hold {name}. Name a copy of the benchmark's repository.")

    def text(self, name: str) -> str:
        return read_text(self.get(name))

    def template(self, name: str, *placeholders: str) -> str:
        return require_placeholders(self.text(name), self.get(name), *placeholders)


def published(folder: Checkout | None, url: str, name: str) -> Path:
    """Returns the file `name` from the user's checkout if there is one, or else downloads it from under `url`."""
    return folder.get(name) if folder else _download(f"{url}/{name}")


def published_rows(folder: Checkout | None, url: str, name: str) -> list[DataRow]:
    return read_rows(str(published(folder, url, name)))


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"Cannot read {path}: {error}.") from None


def text_at(value: Any, *keys: str | int) -> str:
    for key in keys:
        value = value[key]
    if not isinstance(value, str):
        raise TypeError(f"{'.'.join(map(str, keys)) or 'a value'} is not text")
    return value


@contextmanager
def published_layout(origin: object) -> Iterator[None]:
    """Turns an error in taking a published file apart into a UserError that names `origin`."""
    try:
        yield
    except UserError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, SyntaxError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{origin}: not in the published layout ({reason}). Use the authors' file.") from None


def _download(url: str) -> Path:
    path = Path("~/.cache/golf/benchmarks", url.partition("://")[2]).expanduser()
    return path if path.exists() else download(url, path, "Name a folder with the benchmark's files.")
