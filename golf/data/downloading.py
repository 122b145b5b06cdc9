"""Fetches a file by its URL."""

import http.client
import logging
import shutil
import urllib.request
from pathlib import Path

from golf.core.durable import replacing
from golf.core.errors import UserError

logger = logging.getLogger(__name__)


def download(url: str, path: Path, remedy: str) -> Path:
    """Writes `path` whole or not at all. A failure is a UserError that ends with `remedy`."""
    logger.info("Downloading %s", url)
    try:
        with replacing(path) as partial, urllib.request.urlopen(url, timeout=60) as reply, partial.open("wb") as file:
            shutil.copyfileobj(reply, file)
            if getattr(reply, "length", 0):  # Reading in pieces does not notice a connection that closed early.
                raise OSError("the connection closed early")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise UserError(f"Cannot download {url}: {error}. {remedy}") from None
    return path
