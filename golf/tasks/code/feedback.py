"""Writes the critique of a failed test."""

import json
import signal
from dataclasses import dataclass, field, replace

from golf.core.text import shorten
from golf.tasks.code.harness import ERROR_MARK
from golf.tasks.code.sandbox.runner import MIB, Exceeded, Limits, Outcome
from golf.tasks.code.suite import Case, Kind, Suite

MAX_CHARACTERS = 2000


@dataclass(frozen=True)
class Failure:
    cause: str  # "wrong_answer", "error", "timeout" or "no_program"
    critique: str
    line: int = 0  # of the program, where the error arose


@dataclass(frozen=True)
class ErrorReport:
    """What the harness says about an exception."""

    message: str
    program_lines: list[int] = field(default_factory=list)
    test_line: int = 0
    call: list[str] = field(default_factory=list)  # the last call and, if it returned, its result


@dataclass(frozen=True)
class FinishedTest:
    """One run of one test, with a method for each way in which it can have failed."""

    program: str
    suite: Suite
    case: Case
    limits: Limits
    outcome: Outcome

    def over_limit(self, exceeded: Exceeded) -> Failure:
        headline = {
            Exceeded.TIME: f"Time limit exceeded ({self.limits.cpu_seconds:g} s). It is too slow or never ends.",
            Exceeded.MEMORY: f"Memory limit exceeded ({self.limits.memory_bytes // MIB} MiB).",
            Exceeded.PROCESSES: f"The program started more than {self.limits.processes} processes or threads.",
            Exceeded.OUTPUT: f"The program printed more than {self.limits.output_bytes // MIB} MiB.",
            Exceeded.FILES: f"The program made more than {self.limits.disk_entries:,} files.",
        }[exceeded]
        return self._failure("timeout" if exceeded is Exceeded.TIME else "error", headline, self._input())

    def crashed(self) -> Failure:
        report = self._report()
        in_program = [f"  line {number}: {_line(self.program, number)}" for number in report.program_lines]
        message = shorten(report.message, 300)
        if message == "MemoryError":
            message += f" (the limit is {self.limits.memory_bytes // MIB} MiB)"
        test = [f"Test: {_line(self.case.input, report.test_line)}"] if report.test_line else []
        if report.call:
            test.append("Last call: " + " returned ".join(shorten(text, 250) for text in report.call))
        if self.suite.kind is Kind.TEST_CODE and message.startswith("AssertionError") and not in_program:
            return self._failure("wrong_answer", "Wrong answer.", *test)
        never_ran = message.startswith(("SyntaxError", "IndentationError", "TabError"))
        failure = self._failure("error", message, *in_program, *test, "" if never_ran else self._input())
        return replace(failure, line=report.program_lines[-1]) if in_program else failure

    def wrong_output(self, position: int, found: str | None, wanted: str | None) -> Failure:
        printed, expected = _excerpt(self.outcome.stdout), _excerpt(self.case.expected[0])
        found, wanted = (
            "the end of the output" if word is None else repr(shorten(word, 60)) for word in (found, wanted)
        )
        where = f"First difference, at word {position}: expected {wanted}, found {found}."
        return self._wrong(f"Your output:\n{printed}", f"Expected:\n{expected}", where if position > 1 else "")

    def wrong_value(self) -> Failure:
        returned, expected = _as_python(self.outcome.stdout), _as_python(self.case.expected[0])
        return self._wrong(f"Returned: {returned}", f"Expected: {expected}")

    def unreadable_value(self) -> Failure:
        expected = _as_python(self.case.expected[0])
        return self._wrong(f"The returned value is far too large or too deeply nested. Expected: {expected}")

    def _wrong(self, *details: str) -> Failure:
        return self._failure("wrong_answer", "Wrong answer.", self._input(), *details)

    def _input(self) -> str:
        if self.suite.kind is Kind.STDIN:
            return f"Input:\n{_excerpt(self.case.input)}"
        if self.suite.kind is Kind.TEST_CODE:
            return ""
        arguments = json.loads(self.case.input)
        named = arguments.items() if isinstance(arguments, dict) else (("", value) for value in arguments)
        shown = ", ".join(f"{name}{name and '='}{shorten(repr(value), 200)}" for name, value in named)
        return f"Call: {self.suite.function or 'function'}({shorten(shown, 500)})"

    def _report(self) -> ErrorReport:
        try:
            report = ErrorReport(**json.loads(self.outcome.stderr.rpartition(ERROR_MARK)[2]))
            # The program can write there too, so the types are checked.
            numbers, texts = [report.test_line, *report.program_lines], [report.message, *report.call]
            if all(type(number) is int for number in numbers) and all(type(text) is str for text in texts):
                return ErrorReport(report.message, numbers[1:4], report.test_line, texts[1:3])
        except (ValueError, TypeError, RecursionError):
            pass
        code = self.outcome.exit_code
        if code < 0:
            hint = " Is its recursion too deep?" if code == -signal.SIGSEGV else ""
            return ErrorReport(f"The program was killed: {signal.strsignal(-code)}.{hint}")
        if code > 0:
            return ErrorReport(f"The program exited with status {code}.")
        return ErrorReport("The program exited before the test was over.")

    def _failure(self, cause: str, *parts: str) -> Failure:
        printed = self.outcome.stderr.partition(ERROR_MARK)[0].strip()
        debugging = f"The program also printed:\n{_excerpt(printed)}" if printed else ""
        critique = shorten("\n".join(filter(None, [*parts, debugging])), MAX_CHARACTERS)
        # An exception's message can hold half of a Unicode pair, which no tokenizer accepts.
        return Failure(cause, critique.encode(errors="replace").decode())


def _line(source: str, number: int) -> str:
    lines = source.replace("\r\n", "\n").split("\n")
    return shorten(lines[number - 1].strip(), 250) if 0 < number <= len(lines) else ""


def _excerpt(text: str) -> str:
    lines = text.rstrip().split("\n", 8)
    shown = "\n".join(shorten(line, 200) for line in lines[:8]) + ("\n..." if len(lines) > 8 else "")
    return shorten(shown, 400) or "(nothing)"


def _as_python(answer: str) -> str:
    """Shows JSON as Python, which is what the model wrote: `None` and `True`, not `null` and `true`."""
    return shorten(repr(json.loads(answer)), 300)
