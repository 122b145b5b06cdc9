"""`run.json`: what a run's folder belongs to. A run goes on from a checkpoint only if all of that is the same."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from golf.core import durable
from golf.core.privacy import without_secrets

FORMAT_VERSION = 1
#: The facts that digest the rows as they were read, the one that digests their files, and the user's code.
ROWS = ("training data", "the training rows' ground truths and other columns", "validation data")
LOG, DATA_FILES, CODE = "the log's replies and feedback", "the data's files", "the source of your code"
_COPYING_SECONDS = 2  # files that were copied together differ by this much in age


@dataclass(frozen=True)
class Identity:
    """All that decides what a run learns."""

    facts: Mapping[str, Any]
    files: Mapping[str, Sequence[Path]] = field(default_factory=dict)  # of DATA_FILES and CODE
    user_keys: Collection[str] = ()
    #: The same facts by the folder's config. Earlier releases put only some of them into the manifest.
    by_stored_config: Mapping[str, Any] = field(default_factory=dict)


class Manifest:
    def __init__(self, path: Path):
        self.path = path

    def read(self) -> dict[str, Any]:
        """Empty if it is missing, damaged, or some other program's file."""
        try:
            values = json.loads(self.path.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return {}
        return values if isinstance(values, dict) and isinstance(values.get("format_version"), int) else {}

    def update(self, **values: Any) -> None:
        values = self.read() | {"format_version": FORMAT_VERSION} | without_secrets(values)
        durable.replace_text(self.path, json.dumps(values, indent=2))

    def differences(self, identity: Identity) -> dict[str, str]:
        """Says, by name, how each fact differs from that of the run in the folder."""
        stored = self.read().get("identity", {})
        before, now = (
            json.loads(json.dumps(without_secrets(facts)))
            for facts in ({**identity.by_stored_config, **stored}, identity.facts)
        )
        changed = {
            key: f"{key} was {before[key]}, is {now[key]}" for key in now if before.get(key, now[key]) != now[key]
        }
        # An earlier release kept no digest of these files, so only their age can tell.
        touched = {key for key, files in identity.files.items() if key not in stored and self._predates(files)}
        if CODE in touched:
            changed[CODE] = f"{CODE} has changed since the run began"
        # Other rows from the same bytes are a better reading, and the same rows from other bytes the same data.
        if not changed.pop(DATA_FILES, None) and now.get(DATA_FILES) and DATA_FILES not in touched:
            changed = {key: text for key, text in changed.items() if key not in (*ROWS, LOG)}
        return changed

    def _predates(self, files: Sequence[Path]) -> bool:
        written = self.path.stat().st_ctime + _COPYING_SECONDS if self.path.exists() else float("inf")
        return any(file.stat().st_ctime > written for file in files)
