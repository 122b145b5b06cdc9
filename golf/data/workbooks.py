"""Reads .xlsx files. Each sheet goes through the reader of CSV, which finds its header and skips its layout."""

import csv
import datetime
import logging
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from golf.core.errors import UserError
from golf.data.spreadsheets import NoHeader, read_table

logger = logging.getLogger(__name__)
_MAX_UNPACKED_BYTES = 2**30
_MAX_COLUMNS = 1000


def read_workbook(path: Path, name: str, prompt_columns: frozenset[str]) -> Iterator[tuple[Any, str]]:
    """Takes every visible sheet that has a header. A formula gives the value that was saved with it."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise UserError(
                    f"{name} unpacks to over {_MAX_UNPACKED_BYTES:,} bytes, which is the limit. Save it as CSV."
                )
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise UserError(f"{name} is not a whole .xlsx file. Save it again. ({error})") from None
    with closing(book):
        unread = {sheet.title: "it is hidden" for sheet in book.worksheets if sheet.sheet_state != "visible"}
        for sheet in (one for one in book.worksheets if one.title not in unread):
            sheet.reset_dimensions()  # some programs state them wrongly
            with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as table:
                rows = ([*map(_as_text, row[:_MAX_COLUMNS])] for row in sheet.iter_rows(values_only=True))
                csv.writer(table, quoting=csv.QUOTE_ALL).writerows(rows)
                try:
                    yield from read_table(table, f"{name}, sheet {sheet.title}", prompt_columns)
                except NoHeader:
                    unread[sheet.title] = "it has no header that names a prompt's column"
    for title, reason in unread.items():
        logger.warning("%s: the sheet %s is left out, since %s.", name, title, reason)


def _as_text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return "" if value is None else format(value, ".15g") if isinstance(value, float) else str(value)
