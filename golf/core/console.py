"""What the user sees of a run. Everything else that the process and its children print goes to a log file."""

import faulthandler
import logging
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO, cast

from tqdm import tqdm

_STANDARD_ERROR = 2
# Control characters, the marks that reverse a line's direction, and the bytes of a name that is not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_BAR_MOVES = re.compile(r"\r?(?:\x1b\[A)*")  # how tqdm begins a write: back to the margin, or up to an outer bar


def printable(text: str, keep: str = "\n\t") -> str:
    """Spells out each character that could steer a terminal, as Python would: an escape becomes `\\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


class _PrintableStream:
    """Wraps a stream so that all text written to it is `printable`, apart from a progress bar's own moves."""

    def __init__(self, stream: TextIO):
        self._stream = stream

    def write(self, text: str) -> int:
        start = len(text) if _BAR_MOVES.fullmatch(text) else int(text.startswith("\r"))
        self._stream.write(text[:start] + printable(text[start:]))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def printable_stream(stream: TextIO) -> TextIO:
    return cast(TextIO, _PrintableStream(stream))


@contextmanager
def printable_output() -> Iterator[None]:
    """Shows terminal escapes as text in all that the process prints, since it quotes files, models and servers."""
    with ExitStack() as stack:
        for redirect, stream in [(redirect_stdout, sys.stdout), (redirect_stderr, sys.stderr)]:
            if stream is not None:  # the command may have been started with it closed
                stack.enter_context(redirect(printable_stream(stream)))
        yield


class Console:
    """Prints a line a step to `results`, and notes and a progress bar to `progress`."""

    def __init__(self, results: TextIO, progress: TextIO):
        self._results = printable_stream(results)
        self._progress = printable_stream(progress)
        self._bar: tqdm | None = None
        self._stage = ("starting", time.monotonic())

    def stage(self, text: str) -> None:
        """Shows the current stage beside the progress bar. Each call counts as progress."""
        self._stage = (text, time.monotonic())
        if self._bar is not None:
            self._bar.set_postfix_str(text)

    @contextmanager
    def naming_stalls(self, seconds: float | None) -> Iterator[None]:
        """Names a stage that shows no progress for `seconds`, and again each time that the wait has doubled."""
        ended = threading.Event()

        def watch(seconds: float) -> None:
            watched, patience = self._stage, seconds
            while not ended.wait(min(seconds / 4, 5)):
                if self._stage != watched:
                    watched, patience = self._stage, seconds
                if (waited := time.monotonic() - watched[1]) > patience:
                    faulthandler.dump_traceback(_STANDARD_ERROR)
                    self.note(f"golf: no progress for {waited:.0f} s, while {watched[0]}. The log has the stacks.")
                    patience = 2 * waited

        if seconds and seconds > 0:
            threading.Thread(target=watch, args=[seconds], daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def note(self, text: str) -> None:
        self._print(text, self._progress)

    @contextmanager
    def progress(self, done: int, total: int) -> Iterator[None]:
        layout = "{n_fmt}/{total_fmt} |{bar:20}| {elapsed}<{remaining}{postfix}"
        with tqdm(total=total, initial=done, file=self._progress, bar_format=layout, leave=False, disable=None) as bar:
            self._bar = bar
            try:
                yield
            finally:
                self._bar = None

    def step(self, step: int, total: int, metrics: Mapping[str, float]) -> None:
        fields = [f"step {step:>{len(str(total))}}/{total}"]
        if "golf/attempt_reward" in metrics:
            fields.append(f"reward {metrics['golf/attempt_reward']:.2f}")
            if metrics["golf/refined_groups"]:
                fields.append(f"refined {metrics['golf/refinement_reward']:.2f}")
            if metrics["golf/refined_groups"] or metrics["golf/injected"]:
                fields.append(f"injected {metrics['golf/injected']:.0f}")
            fields.append(f"all-fail {metrics['golf/all_fail_share']:.0%}")
            fields.append(f"cut off {metrics['golf/truncated_share']:.0%}")
            fields.append(f"grad {metrics['actor/grad_norm']:.3g}" if metrics["golf/optimizer_steps"] else "no signal")
            if metrics["golf/grader_failures"]:
                fields.append(f"ungraded {metrics['golf/grader_failures']:.0f}")
            fields.append(f"{metrics['timing_s/step']:.1f}s")
        for name, key in [("loss", "train/loss"), ("grad", "train/grad_norm"), ("validation", "val/loss")]:
            if key in metrics:  # in a run that makes no attempts
                fields.append(f"{name} {'not finite' if metrics[key] is None else format(metrics[key], '.4g')}")
        if self._bar is not None and metrics.keys() & {"golf/attempt_reward", "train/loss"}:
            self._bar.update()
        if "golf/val_reward" in metrics:
            fields.append(f"validation {metrics['golf/val_reward']:.3f}")
            if ungraded := metrics.get("golf/val_grader_failures"):
                fields.append(f"({ungraded:.0f} ungraded)")
        if "golf/val_general" in metrics:
            fields.append(f"general {metrics['golf/val_general']:.2f}")
        self._print("  ".join(fields), self._results)

    def _print(self, text: str, stream: TextIO) -> None:
        bar = self._bar
        with suppress(OSError):  # Ctrl-C also ends a `tee` that reads this, and the run must still save
            if bar is not None:
                bar.clear()
            print(text, file=stream, flush=True)
            if bar is not None:
                bar.refresh()


class _Notes(logging.Handler):
    def __init__(self, console: Console):
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        self._console.note(f"golf: {record.getMessage()}")


@contextmanager
def quiet_console(log: Path, prints_steps: bool = True) -> Iterator[Console]:
    """Sends standard output and error to `log`, and yields a console on the original two, or on the second alone."""
    with ExitStack() as stack:
        log_file = stack.enter_context(log.open("a"))
        streams = []
        for descriptor, stream in [(1, sys.stdout), (2, sys.stderr)]:
            stream.flush()
            streams.append(os.fdopen(os.dup(descriptor), "w"))
            stack.callback(_if_possible, streams[-1].close)
            os.dup2(log_file.fileno(), descriptor)
            stack.callback(os.dup2, streams[-1].fileno(), descriptor)
            stack.callback(_if_possible, stream.flush)
        console = Console(streams[0 if prints_steps else 1], streams[1])
        logger = logging.getLogger("golf")
        stack.callback(setattr, logger, "handlers", logger.handlers)
        logger.handlers = [_Notes(console)]
        yield console


def _if_possible(write: Callable[[], None]) -> None:
    """A full disk or a closed pipe must not hide how the run ended."""
    with suppress(OSError):
        write()
