"""Turns a row of each known layout into a prompt and a suite of tests."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from golf.core.errors import UserError
from golf.core.types import DataRow, Message, Problem
from golf.data.cells import check_unicode, is_missing
from golf.data.conversations import with_system_text
from golf.tasks.code import livecodebench
from golf.tasks.code.program import fenced
from golf.tasks.code.suite import Kind, Suite, read_suite
from golf.tasks.rows import data_source_of, ground_truth_of, messages_of

ANSWER_FORMAT = "Put the whole program in one ```python block."
_TEST_COLUMNS = {"reward_model", "ground_truth", "input_output", livecodebench.PUBLIC, livecodebench.PRIVATE}

Layout = Callable[[DataRow], tuple[list[Message], Suite]]


def read_problem(row: DataRow) -> Problem:
    source, layout = _recognise(row)
    try:
        messages, suite = layout(row)
    except UserError:
        raise
    except ValueError as error:
        raise UserError(f"{row.origin}: cannot use the tests: {error}. Mend the row or remove it.") from None
    except MemoryError:
        raise UserError(f"{row.origin}: its tests do not fit in memory. Shorten them or remove the row.") from None
    check_unicode(messages[-1]["content"], f"{row.origin}: the problem")
    # Tests can run to hundreds of megabytes, and a problem is sent between processes: keep only the suite's copy.
    light = DataRow({name: value for name, value in row.fields.items() if name not in _TEST_COLUMNS}, row.origin)
    return Problem("code", data_source_of(row, source), with_system_text(row, messages), suite, light)


def _recognise(row: DataRow) -> tuple[str, Layout]:
    if ground_truth_of(row, columns=("ground_truth",)) is not None:
        return "code", _verl
    for column, source, layout in (
        ("question_content", "livecodebench", _livecodebench),
        ("entry_point", "humaneval", _humaneval),
        ("test_list", "mbpp", _mbpp),
        ("input_output", "apps", _apps),
    ):
        if not is_missing(row.fields.get(column)):
            return source, layout
    raise UserError(
        f"{row.origin}: there are no tests. Fill `reward_model.ground_truth`, or use the columns of LiveCodeBench "
        "(`question_content`), HumanEval (`entry_point`), MBPP (`test_list`) or APPS (`input_output`)."
    )


def _verl(row: DataRow) -> tuple[list[Message], Suite]:
    return messages_of(row), read_suite(ground_truth_of(row, columns=("ground_truth",)))


def _livecodebench(row: DataRow) -> tuple[list[Message], Suite]:
    return _contest(row, "question_content", read_suite(livecodebench.tests_of(row.fields)))


def _apps(row: DataRow) -> tuple[list[Message], Suite]:
    return _contest(row, "question", read_suite(row.fields["input_output"]))


def _humaneval(row: DataRow) -> tuple[list[Message], Suite]:
    stub, name = _text(row, "prompt"), _text(row, "entry_point")
    test = f"{_text(row, 'test')}\n\ncheck({name})\n"
    # The stub also holds the imports and helpers that the tests need.
    suite = read_suite({"testtype": "code", "inputs": [test], "fn_name": name, "context": stub})
    return _ask("Complete this Python function.", fenced(stub.strip())), suite


def _mbpp(row: DataRow) -> tuple[list[Message], Suite]:
    asserts = _lines(row.fields, "test_list")
    # The full set's `test_setup_code` uses the program's classes, so it runs after the program, with the asserts.
    setup = _lines(row.fields, "test_imports") + _lines(row.fields, "test_setup_code")
    if not asserts:
        raise ValueError("`test_list` is empty")
    defined = set(re.findall(r"^def +(\w+)", str(row.fields.get("code")), re.MULTILINE))
    name = next((called for called in re.findall(r"\w+", asserts[0]) if called in defined), None)
    suite = read_suite({"testtype": "code", "inputs": ["\n".join(setup + asserts)], "fn_name": name})
    # Only a test tells the function's name and signature. The others stay unseen.
    return _ask(_text(row, "text", "prompt"), "It must pass tests like this one:", fenced(asserts[0])), suite


def _contest(row: DataRow, column: str, suite: Suite) -> tuple[list[Message], Suite]:
    if suite.kind is Kind.STDIN:
        request = "Solve this in Python, reading standard input and printing the answer."
    elif is_missing(row.fields.get("starter_code")):
        request = f"Solve this in Python, with a function named `{suite.function or 'solve'}` that returns the answer."
    else:
        request = f"Solve this in Python, starting from this code:\n\n{fenced(_text(row, 'starter_code').strip())}"
    return _ask(_text(row, column), request), suite


def _ask(*paragraphs: str) -> list[Message]:
    return [{"role": "user", "content": "\n\n".join([*map(str.strip, paragraphs), ANSWER_FORMAT])}]


def _text(row: DataRow, *columns: str) -> str:
    for column in columns:
        value = row.fields.get(column)
        if isinstance(value, str) and value.strip():
            return value
    raise UserError(f"{row.origin}: fill the column `{'` or `'.join(columns)}` with text.")


def _lines(fields: Mapping[str, Any], column: str) -> list[str]:
    value = fields.get(column)
    if is_missing(value):
        return []
    lines: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
    # A list that a spreadsheet turned into text would be valid test code that tests nothing.
    if not all(isinstance(line, str) and not line.lstrip().startswith("[") for line in lines):
        raise ValueError(f"`{column}` must be a list of lines of Python; save the file as JSON or Parquet")
    return lines
