"""Keeps secrets out of what we write, and what we write as private as what we have read."""

import os
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HIDDEN = "[secret]"

_SECRET_NAME = re.compile(
    r"(?:^|[_-])(?:api[_-]?key|(?:access|secret|private)[_-]key|secret|passw(?:or)?d|credentials?|authorization|cookie"
    r"|(?<!os_)(?<!pad_)(?<!stop_)(?<!end_)token)$",
    re.IGNORECASE,
)
# `answer_key` may name a column, so under such a name only a value that looks like a key is one.
_KEY_NAME, _KEY_VALUE = re.compile(r"(?:key|auth)$", re.IGNORECASE), re.compile(r"(?=.*\d)[\w.+/=-]{16,}")
_SECRET_IN_TEXT = re.compile(
    r"(?<=://)[^/\s@]{1,500}(?=@)"
    r"|\b(?:sk-|hf_)(?=[\w-]{0,200}\d)[\w-]{16,}"
    r"|(?P<label>Bearer |(?:key|token|secret|password)=|--[\w-]{0,40}(?:key|token|secret|password) )[\w.+/=~%-]{8,}",
    re.IGNORECASE,
)
# Hiding a short value or a plain word wherever it stands would garble ordinary text.
_SHORTEST, _KEY_CHARACTER = 8, re.compile(r"[\d_-]|.[A-Z]")
_seen: set[str] = set()


def without_secrets(value: Any, name: str = "") -> Any:
    """Returns nested settings with HIDDEN in the place of each secret. From then on `hide_secrets` knows those too."""
    if isinstance(value, Mapping):
        return {key: without_secrets(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_secrets(item, name) for item in value]
    if isinstance(value, str) and value and _is_secret(name, value):
        _seen.update([value] if len(value) >= _SHORTEST and _KEY_CHARACTER.search(value) else [])
        return HIDDEN
    return hide_secrets(value) if isinstance(value, str) else value


def hide_secrets(text: str) -> str:
    """Hides the known secrets, and what look like passwords and keys in addresses and commands."""
    return _SECRET_IN_TEXT.sub(lambda found: (found["label"] or "") + HIDDEN, hide_known_secrets(text))


def hide_known_secrets(text: str) -> str:
    for secret in sorted(_seen, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


def learn_secrets(*settings: Mapping[str, Any]) -> None:
    """Call it in each process that writes, since an interpolation can put a variable's value under any name."""
    for values in (os.environ, *settings):
        without_secrets(values)


def _is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name) or (_KEY_NAME.search(name) and _KEY_VALUE.fullmatch(value)))


def keep_as_private_as(path: Path) -> None:
    """Narrows the umask, so that whoever cannot read `path` cannot read what this process and its children write."""
    path = path.resolve()
    needed = [(path.stat(), stat.S_IROTH), *((folder.stat(), stat.S_IXOTH) for folder in path.parents)]
    others = all(found.st_mode & bit for found, bit in needed)
    group = all(found.st_mode & (bit << 3 if found.st_gid == os.getegid() else bit) for found, bit in needed)
    os.umask(umask() | (0 if others else stat.S_IRWXO) | (0 if group else stat.S_IRWXG))


def umask() -> int:
    os.umask(mask := os.umask(0o077))
    return mask


@contextmanager
def own_umask() -> Iterator[None]:
    """For a command that runs in somebody else's process."""
    before = umask()
    try:
        yield
    finally:
        os.umask(before)
