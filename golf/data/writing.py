"""Converts rows to verl's layout and writes them, for `golf data`."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from golf.core.durable import replacing
from golf.core.errors import UserError
from golf.core.ownership import make_way
from golf.core.types import DataRow, Message

logger = logging.getLogger(__name__)
T = TypeVar("T")

FORMAT_KEY = b"golf.format_version"
FORMAT_VERSION = 1
# Readers decode a row group at a time, and a group of code problems can hold gigabytes of tests.
_GROUP_BYTES = 64 * 2**20


def verl_row(data_source: str, prompt: str | Sequence[Message], ground_truth: Any, **extra_info: Any) -> dict[str, Any]:
    """Builds a row in verl's layout. A prompt of bare text is one user message."""
    row = {
        "data_source": data_source,
        "prompt": [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt),
        "reward_model": {"style": "rule", "ground_truth": ground_truth},
    }
    # Parquet cannot store an object with no keys.
    return row | {"extra_info": extra_info} if extra_info else row


def convert_rows(rows: Sequence[DataRow], convert: Callable[[DataRow, int], T], skip_bad: bool) -> list[T]:
    """Calls `convert(row, index)`. With `skip_bad`, as for a public set that nobody can mend, refusals only warn."""
    converted, errors = [], []
    for index, row in enumerate(rows):
        try:
            converted.append(convert(row, index))
        except UserError as error:
            errors.append(str(error))
            if not skip_bad or len(errors) == len(rows):
                raise UserError(errors[0]) from None
    if errors:
        logger.warning("Left out %d of %d rows, such as:\n%s", len(errors), len(rows), "\n".join(errors[:5]))
    return converted


def write_splits(folder: Path, splits: Mapping[str, Sequence[dict[str, Any]]], prefix: str = "") -> None:
    """Writes `<prefix><split>.parquet` for each split, and prints its path."""
    for split, rows in splits.items():
        write_parquet(rows, path := folder / f"{prefix}{split}.parquet")
        print(f"{path}: {len(rows)} rows")


def write_parquet(rows: Sequence[dict[str, Any]], path: Path) -> None:
    """Replaces `path` in one step, so that an interrupted run leaves no half-written file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not rows:
        raise UserError(f"There are no rows to write to {path}. Check the input and its filters.")
    try:
        table = pa.Table.from_struct_array(pa.array(rows, type=_with_large_strings(pa.infer_type(rows))))
        table = table.replace_schema_metadata({FORMAT_KEY: str(FORMAT_VERSION)})
        make_way(path, FORMAT_KEY)
        with replacing(path) as partial:
            pq.write_table(table, partial, row_group_size=max(1, len(rows) * _GROUP_BYTES // (table.nbytes + 1)))
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error}. Choose another folder.") from None
    except (pa.ArrowException, OverflowError, UnicodeError) as error:
        raise UserError(f"Cannot write {path}: {error}. Each column must hold one type in all rows.") from None


def _with_large_strings(kind: Any) -> Any:
    """Arrow's ordinary strings are limited to 2 GB a column."""
    import pyarrow as pa

    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _with_large_strings(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_with_large_strings(kind.value_type))
    return pa.large_string() if pa.types.is_string(kind) else kind
