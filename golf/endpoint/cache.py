"""Replies kept on disk, one file each, so that processes and machines can share a folder without locks."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

from golf.files import replacing
from golf.types import Sample, StopReason

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


class ReplyCache:
    """Only saves time and money, so a damaged entry is a miss and a full disk is a warning."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).expanduser() / f"v{FORMAT_VERSION}"
        self._warned = False

    def get(self, request: Any) -> Sample | None:
        try:
            entry = json.loads(self._path(request).read_bytes())
            return Sample(str(entry["text"]), StopReason(entry["stop"]))
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def put(self, request: Any, sample: Sample) -> None:
        path = self._path(request)
        try:
            with replacing(path) as partial:
                partial.write_text(json.dumps({"text": sample.text, "stop": sample.stop.value}))
        except OSError as error:
            if not self._warned:
                logger.warning("Replies are not being cached in %s: %s", self._folder, error)
            self._warned = True

    def _path(self, request: Any) -> Path:
        digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        return self._folder / digest[:2] / f"{digest[2:]}.json"
