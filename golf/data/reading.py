"""Reads rows from a file, a data set on the Hugging Face Hub, or a built-in starter set."""

import gzip
import importlib
import json
import pkgutil
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate
from pathlib import Path
from typing import IO, Any

from golf.core.errors import UserError
from golf.core.privacy import keep_as_private_as
from golf.core.text import shorten
from golf.core.types import DataRow
from golf.data import decoding, records, starters
from golf.data.spreadsheets import read_table
from golf.data.workbooks import read_workbook
from golf.data.writing import FORMAT_KEY, FORMAT_VERSION

Records = Iterator[tuple[Any, str]]  # each with its origin; a UserError stands for one that cannot be read

_HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?:(?::(?P<config>[\w.-]+))?:(?P<split>[\w.-]+))?")
_ROWS_AT_ONCE = 4  # A .json file is decoded in one piece, so it may hold only this many times a row's limits.
_BYTES_IN_A_CHARACTER = 4
# Text packs about 5 to 1, and one repeated byte 1,000 to 1.
_MAX_EXPANSION, _ALWAYS_UNPACKED_BYTES = 100, 32 * 2**20
_OBJECT_ON_A_LINE = re.compile(r"\s*\{.*\}\r?\n\s*\{")
_SOURCES = "a .parquet, .jsonl, .json, .csv, .tsv or .xlsx file, or a hub id such as openai/gsm8k:main:train"


def read_rows(source: str, prompt_column: str = "prompt") -> list[DataRow]:
    """Reads a path, `owner/name[[:config]:split]`, or `starter:<module>/<train|val>`.

    `prompt_column` is a further name under which the prompts may stand, as `data.prompt_key` gives it.
    """
    rows: list[DataRow] = []
    try:
        rows.extend(stream_rows(source, prompt_column))
    except MemoryError:
        count, rows = len(rows), []
        raise UserError(f"{source}, row {count + 1}: out of memory. Shorten that row, or split the file.") from None
    if not rows:
        raise UserError(f"{source} has no rows.")
    return rows


def stream_rows(
    source: str,
    prompt_column: str = "prompt",
    on_bad_row: Callable[[UserError], None] | None = None,
    headers: Collection[str] = (),
) -> Iterator[DataRow]:
    """Reads as `read_rows` does, one row at a time. With `on_bad_row`, it goes on after a row that is malformed.

    `headers` are further names of columns that tell a table's header, or a row from a wrapper around rows.
    """
    prompt_column = records.column_name(prompt_column)
    for record, origin in _records(str(source), records.PROMPT_COLUMNS.union([prompt_column], headers)):
        try:
            if isinstance(record, UserError):
                raise record
            yield records.data_row(record, origin, prompt_column)
        except UserError as error:
            if not on_bad_row:
                raise
            on_bad_row(error)


def _records(source: str, prompt_columns: frozenset[str]) -> Records:
    if source.startswith("starter:"):
        yield from _starter(source)
        return
    try:
        path = Path(source).expanduser()
        if path.exists():
            keep_as_private_as(path)
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix == ".parquet" and not path.is_dir():
            yield from _parquet(path, source)
        elif suffix == ".xlsx":
            yield from read_workbook(path, source, prompt_columns)
        elif suffix in (".jsonl", ".ndjson"):
            with _open_text(path, source) as file:
                yield from _json_lines(file, source)
        elif suffix in (".json", ".csv", ".tsv"):
            with _open_text(path, source) as file:
                read = _json if suffix == ".json" else read_table
                yield from read(file, source, prompt_columns)
        elif (hub_id := _HUB_ID.fullmatch(source)) and not path.parent.exists():
            yield from _hub(source, **hub_id.groupdict())
        else:
            problem = "is not in a known format" if path.is_file() else "is not a file"
            raise UserError(f"{source} {problem}. Name {_SOURCES}.")
    except FileNotFoundError:
        raise UserError(f"{source} does not exist. Relative paths start from {Path.cwd()}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{source} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {source}: {error}.") from None


def _open_text(path: Path, name: str) -> IO[str]:
    """Unpacks a gzipped file once without keeping any of it, since the size that it states cannot be trusted."""
    if path.suffix.lower() != ".gz":
        return path.open(encoding="utf-8-sig", newline="")
    with gzip.open(path) as packed:
        packed.seek(max(_ALWAYS_UNPACKED_BYTES, _MAX_EXPANSION * path.stat().st_size))
        if packed.read(1):
            raise UserError(
                f"{name} unpacks to over {_MAX_EXPANSION} times its size, which is the limit. "
                "If it does hold your data, unpack it and name the result."
            )
    return gzip.open(path, "rt", encoding="utf-8-sig", newline="")


def _json_lines(file: IO[str], name: str) -> Records:
    for number, line in enumerate(records.lines(file, name), 1):
        if line.isspace():
            continue
        origin = f"{name}, line {number}"
        try:
            record = json.loads(line)
        except RecursionError:
            record = records.too_deep(origin)
        except ValueError as error:
            reason = f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
            record = UserError(f"{origin}: not valid JSON ({reason}). Each line must hold one whole object.")
        yield record, origin


def _json(file: IO[str], name: str, prompt_columns: frozenset[str]) -> Records:
    sizes = accumulate(map(len, iter(lambda: file.read(2**20), "")))  # measured before any of it is held
    too_long = any(size > _ROWS_AT_ONCE * records.MAX_ROW_CHARACTERS for size in sizes)
    file.seek(0)
    text = file.read(2**26 if too_long else -1)  # enough to see whether it has an object on each line
    if too_long or decoding.has_too_many_values(text, times=_ROWS_AT_ONCE):
        if _OBJECT_ON_A_LINE.match(text):
            file.seek(0)
            return _json_lines(file, name)
        raise UserError(f"{name} is too large to read in one piece. Save it as JSON Lines, one row on each line.")
    try:
        content = json.loads(text) if text.strip() else []
    except RecursionError:
        raise records.too_deep(name) from None
    except ValueError as error:
        # `datasets` and others write one object a line under the name .json.
        if getattr(error, "msg", "") == "Extra data" and text.lstrip().startswith("{"):
            file.seek(0)
            return _json_lines(file, name)
        raise UserError(f"{name}: not valid JSON ({error}). It must hold a list of objects.") from None
    content = _rows_of_frame(content, prompt_columns) if isinstance(content, dict) and content else content
    if isinstance(content, dict) and not prompt_columns.intersection(map(records.column_name, content)):
        lists = [value for value in content.values() if isinstance(value, list)]
        if len(lists) != 1:
            raise UserError(f"{name}: cannot tell where the rows are. Save them as one list of objects.")
        content = lists[0]
    return _numbered(content if isinstance(content, list) else [content], name)


def _rows_of_frame(content: dict[str, Any], prompt_columns: frozenset[str]) -> Any:
    """Reads what pandas' `to_json` writes by columns, by index or split. Anything else is returned as it is."""
    if {"columns", "data"} <= content.keys() <= {"columns", "data", "index"}:
        return [dict(zip(content["columns"], row, strict=False)) for row in content["data"]]
    if not all(isinstance(part, dict) for part in content.values()):
        return content
    if not prompt_columns.intersection(map(records.column_name, content)):
        return list(content.values())
    labels = dict.fromkeys(label for column in content.values() for label in column)
    return [{name: column.get(label) for name, column in content.items()} for label in labels]


def _parquet(path: Path, name: str) -> Records:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as stream, pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False) as file:
            version = (file.metadata.metadata or {}).get(FORMAT_KEY, b"1")
            if version != str(FORMAT_VERSION).encode():
                raise UserError(f"{name} was written by another version of GOLF. Prepare it again with `golf data`.")
            file.scan_contents()  # It raises for a damaged column, where asking for its counts aborts the process.
            _check_row_groups(file.metadata, name)
            # A group at a time, since Arrow cannot join the nested columns of several large ones.
            batches = (part for index in range(file.num_row_groups) for part in file.iter_batches(1024, [index]))
            yield from _numbered((row for part in batches for row in part.to_pylist(maps_as_pydicts="lossy")), name)
    except (UserError, MemoryError):  # Arrow's MemoryError is one of its own exceptions too.
        raise
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise UserError(f"{name} is not a whole Parquet file. Copy or download it again. ({error})") from None


def _check_row_groups(metadata: Any, name: str) -> None:
    """Checks the limits against Parquet's own counts, since a few bytes can stand for billions of values."""
    first = 1
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        values = sum(group.column(index).num_values for index in range(group.num_columns))
        origin = (
            f"{name}, row {first}" if group.num_rows == 1 else f"{name}, rows {first} to {first + group.num_rows - 1}"
        )
        if values > group.num_rows * decoding.MAX_VALUES:
            raise records.too_many_values(origin)
        if group.total_byte_size > group.num_rows * records.MAX_ROW_CHARACTERS * _BYTES_IN_A_CHARACTER:
            raise records.too_large(origin)
        first += group.num_rows


def _hub(source: str, repository: str, config: str | None, split: str | None) -> Records:
    import datasets

    try:
        data = datasets.load_dataset(repository, config, split=split or "train", trust_remote_code=False)
    except Exception as error:  # The network, the hub and each file format raise their own kinds.
        raise UserError(
            f"{source} is not a file, and the Hugging Face Hub did not give it: {shorten(str(error), 400)}\n"
            "A hub id is owner/name, owner/name:split or owner/name:config:split."
        ) from None
    return _numbered((row for batch in data.with_format("arrow").iter(64) for row in batch.to_pylist()), source)


def _starter(source: str) -> Records:
    module, _, split = source.removeprefix("starter:").partition("/")
    modules = sorted(found.name for found in pkgutil.iter_modules(starters.__path__))
    if module not in modules or split not in ("train", "val"):
        raise UserError(f"There is no {source}. Use starter:<{'|'.join(modules)}>/<train|val>.")
    return _numbered(importlib.import_module(f"{starters.__name__}.{module}").rows(split), source)


def _numbered(rows: Any, name: str) -> Records:
    return ((row, f"{name}, row {number}") for number, row in enumerate(rows, 1))
