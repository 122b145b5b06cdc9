"""Reads CSV and TSV as spreadsheets save them. Cells stay text, so `007` and `1/2` are never converted."""

import csv
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import IO, Any, NamedTuple

from golf.core.errors import UserError
from golf.data import records

logger = logging.getLogger(__name__)
_DELIMITERS = ",;\t|"
_HEADER_SEARCH_ROWS = 50
_TITLE_ROWS = 5  # how far below a title its header may stand
_MAX_NAME_CHARACTERS = 1000
_TOTALS = {"total", "totals", "subtotal", "grand_total"}
_ANSWER_COLUMNS = ("answer", "final_answer", "ground_truth", "reward_model.ground_truth", "solution")
_OTHER_COLUMNS = (*_ANSWER_COLUMNS, *records.SECTIONS, "response", "feedback", "reference", "references", "data_source")
_DECIMAL_COMMA = re.compile(
    r"""(?P<before>[^\d,(\[{]{0,5})                           # a sign, a currency or `x = `
    (?![1-9]\d{0,2},\d{3}(?!\d))                              # not a thousands comma
    (?P<whole>\d{1,3}(?:[.'\u2019\s]\d{3})+|\d+),(?P<fraction>\d+)
    (?P<after>(?:[eE][-+]?\d+)?(?:\s?[^\d\s,.()\[\]{}][^\s,()\[\]{}]{0,15}){0,2}\.?)  # a unit""",
    re.VERBOSE,
)
_MONEY_OR_PERCENT = re.compile("[€£%]")
_STRUCTURED_CELL = {
    **dict.fromkeys(("prompt", "messages"), records.LIST_OF_OBJECTS),
    **dict.fromkeys(records.SECTIONS, re.compile(r"\s*\{")),
}


class NoHeader(UserError):
    pass


class _Header(NamedTuple):
    number: int
    delimiter: str
    columns: list[str]


def read_table(file: IO[str], name: str, prompt_columns: frozenset[str]) -> Iterator[tuple[Any, str]]:
    """Yields each record, or its error, with its origin, which counts rows as a spreadsheet does.

    Joined files and printed pages repeat their titles and header. Those rows are skipped, and so are totals.
    """
    csv.field_size_limit(records.MAX_ROW_CHARACTERS)
    header_number, delimiter, header = _find_header(file, name, prompt_columns)
    titles: set[tuple[str, ...]] = set()
    named, number = _filled(header), 0
    total: tuple[Any, str] | None = None  # it waits for the next row to tell what it is
    try:
        for number, cells in enumerate(chain(_reader(file, name, delimiter, strict=True), [[]]), 1):
            columns = _as_columns(cells)
            if total and _filled(columns) in (named, (), *titles):
                logger.warning("%s is left out, as a row of totals.", total[1])
            elif total:  # more rows follow, so "Total" was a prompt
                yield total
            total = None
            if not any(map(str.strip, cells)):
                continue
            if (filled := _filled(columns)) == named:
                header = columns  # a second file may order them otherwise
            elif number < header_number:
                titles.add(filled)
            elif filled not in titles and not (len(filled) == 1 and filled[0] in prompt_columns):  # a further title
                origin, kind = (
                    f"{name}, row {number}",
                    _kind_of_total(dict(zip(header, columns, strict=False)), prompt_columns),
                )
                try:
                    record: Any = _record(header, cells, delimiter, origin)
                except UserError as error:
                    record = error
                if kind == "total":
                    total = record, origin
                elif kind:
                    logger.warning("%s is left out, as a row of totals.", origin)
                else:
                    yield record, origin
    except csv.Error as error:
        raise UserError(
            f'{name}, row {number + 1}: {error}. Close each quoted cell, and write a quote inside one as "".'
        ) from None


def _kind_of_total(cells: dict[str, str], prompt_columns: frozenset[str]) -> str:
    """Returns the label of a row that has one of totals for its prompt, and no words in its other cells."""
    label = next(filter(None, (cells.get(column, "").rstrip(":") for column in sorted(prompt_columns))), "")
    has_words = any(re.search(r"[^\W\d_]{4}", cell) for column, cell in cells.items() if column not in prompt_columns)
    return label if label in _TOTALS and not has_words else ""


def _reader(file: IO[str], name: str, delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    file.seek(0)
    return csv.reader(
        records.lines(file, name, marks=delimiter), delimiter=delimiter, strict=strict, skipinitialspace=True
    )


def _as_columns(cells: list[str]) -> list[str]:
    """Reads cells as the names of columns, up to the last that is filled. A joined file keeps its byte order marks."""
    columns = [records.column_name(cell[:_MAX_NAME_CHARACTERS]) for cell in cells]
    if columns and columns[0].startswith("\ufeff"):
        columns[0] = columns[0].strip('\ufeff"_')
    while columns and not columns[-1]:
        columns.pop()
    return columns


def _filled(columns: list[str]) -> tuple[str, ...]:
    return tuple(sorted(filter(None, columns)))


def _find_header(file: IO[str], name: str, prompt_columns: frozenset[str]) -> _Header:
    """The header is the first row that names a prompt column, and the delimiter is the one that shows it.

    A title can read `Problem` too, so it gives way to a row just below that looks more like a header.
    """
    found, last = [], _HEADER_SEARCH_ROWS
    for delimiter in _DELIMITERS:
        with suppress(csv.Error):
            for number, cells in enumerate(islice(_reader(file, name, delimiter), last), 1):
                if prompt_columns.intersection(columns := _as_columns(cells)):
                    found.append(_Header(number, delimiter, columns))
                    if all(_likeness(found[-1], prompt_columns)):
                        last = number
                        break
    if not found:
        raise NoHeader(
            f"{name}: none of the first {_HEADER_SEARCH_ROWS} rows is a header. "
            f"Add one that names the columns, among them one of: {', '.join(sorted(prompt_columns))}."
        )
    first, *later = sorted(found, key=lambda candidate: candidate.number)
    rivals = [
        other
        for other in later
        if other.number <= first.number + _TITLE_ROWS
        and (other.delimiter == first.delimiter or len(_filled(first.columns)) == 1)
    ]
    header = max([first, *rivals], key=lambda candidate: _likeness(candidate, prompt_columns))
    named = _filled(header.columns)
    if repeated := next((a for a, b in pairwise(named) if a == b), None):
        raise UserError(f"{name}, row {header.number}: two columns are named `{repeated}`. Rename or remove one.")
    return header


def _likeness(header: _Header, prompt_columns: frozenset[str]) -> tuple[bool, bool]:
    """Tells whether a row names several columns that GOLF knows, and whether it names several at all."""
    return len(prompt_columns.union(_OTHER_COLUMNS).intersection(header.columns)) > 1, len(_filled(header.columns)) > 1


def _record(header: list[str], cells: list[str], delimiter: str, origin: str) -> dict[str, Any]:
    width = len(header)
    if any(cell.strip() for cell in cells[width:]):
        raise UserError(
            f"{origin}: there are more cells than the header's {width}. Quote each cell that holds {delimiter!r}."
        )
    named = {column: cell for column, cell in zip(header, cells, strict=False) if column}
    for column in _ANSWER_COLUMNS:
        _check_decimal_comma(named.get(column, "").strip(), delimiter, origin)
    return {column: _value(column, cell, origin) for column, cell in named.items()}


def _check_decimal_comma(answer: str, delimiter: str, origin: str) -> None:
    """Where the comma is the decimal mark, spreadsheets seldom separate cells with it. Money shows it anywhere."""
    if (match := _DECIMAL_COMMA.fullmatch(answer)) and (delimiter != "," or _MONEY_OR_PERCENT.search(answer)):
        before, whole, fraction, after = match.groups()
        digits = "".join(filter(str.isdigit, whole))
        raise UserError(
            f"{origin}: `{answer}` could be one number or two. "
            f"Write `{before}{digits}.{fraction}{after}` or `{before}{whole}, {fraction}{after}`."
        )


def _value(column: str, cell: str, origin: str) -> Any:
    if column in _STRUCTURED_CELL and _STRUCTURED_CELL[column].match(cell):
        return records.decoded_cell(cell, column, origin)
    return cell.replace("\r\n", "\n")
