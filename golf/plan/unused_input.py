"""Finds the fields that reach neither the model nor the grader, by changing each and reading the row again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from golf.core.errors import UserError
from golf.core.types import DataRow
from golf.data.cells import is_missing

_MOST_LAYOUTS = 16  # of rows that fill other fields
_MOST_FIELDS = 200  # of one row
_SECTIONS = ("extra_info", "reward_model")

Path = tuple[str | int, ...]


def unused_fields(rows: Sequence[DataRow], effect: Callable[[DataRow], object]) -> list[str]:
    """Tries one row of each layout. `effect` gives all that a run takes from a row."""
    layouts: dict[frozenset[str], DataRow] = {}
    for row in rows:
        if len(layouts) < _MOST_LAYOUTS:
            layouts.setdefault(frozenset(dict(_fields(row))), row)
    unused: dict[str, None] = {}
    for row in layouts.values():
        usual = _outcome(row, effect)
        for name, path in list(dict(_fields(row)).items())[:_MOST_FIELDS]:
            changed = (replace(row, fields=_changed(row.fields, path, change)) for change in (_emptied, _altered))
            if all(_outcome(other, effect) == usual for other in changed):
                unused[name] = None
    return list(unused)


def _fields(row: DataRow) -> Iterator[tuple[str, Path]]:
    """Yields the name and the place of each filled column, key of a section, and key of a kind of message."""
    for column, value in row.fields.items():
        if column in _SECTIONS and isinstance(value, Mapping):
            yield from ((f"{column}.{key}", (column, key)) for key, item in value.items() if _is_filled(item))
        elif isinstance(value, list) and value and all(isinstance(one, Mapping) and _role(one) for one in value):
            for place, message in enumerate(value):
                which = f"{'last' if place == len(value) - 1 else 'an earlier'} {_role(message)} message"
                keys = (key for key, item in message.items() if key not in ("role", "from") and _is_filled(item))
                yield from (
                    (f"{column} ({key} of {'the ' * (which[0] == 'l')}{which})", (column, place, key)) for key in keys
                )
        elif _is_filled(value):
            yield str(column), (column,)


def _role(message: Mapping[str, Any]) -> Any:
    return message.get("role") or message.get("from")


def _is_filled(value: Any) -> bool:
    return not (is_missing(value) or (isinstance(value, list | dict) and not value))


def _outcome(row: DataRow, effect: Callable[[DataRow], object]) -> str:
    try:
        return repr(effect(row))
    except UserError as error:
        return str(error)


def _changed(value: Any, path: Path, change: Callable[[Any], Any]) -> Any:
    if not path:
        return change(value)
    copy: Any = list(value) if isinstance(value, list) else dict(value)
    copy[path[0]] = _changed(value[path[0]], path[1:], change)
    return copy


def _emptied(value: Any) -> Any:
    return "" if isinstance(value, str) else None


def _altered(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _altered(item) for key, item in value.items()}
    if isinstance(value, list):
        return [*map(_altered, value)]
    if isinstance(value, int | float):
        return type(value)(not value)
    return f"7 {value}" if isinstance(value, str) else value
