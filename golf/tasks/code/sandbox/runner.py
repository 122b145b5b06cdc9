"""Run this Python program with this input under these limits."""

import asyncio
import importlib.util
import marshal
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path
from threading import Event
from typing import IO

from golf.tasks.code.sandbox import bubblewrap, seccomp

MIB = 1 << 20
SUPERVISOR = Path(__file__).with_name("supervisor.py").read_text(encoding="utf-8")
PARTING_SECONDS = 10
HAS_PROC = sys.platform == "linux"
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "PYTHONUTF8": "1",
    "PYTHONHASHSEED": "0",  # the same order of sets on every run
    # Each further thread or arena reserves address space, which counts as memory.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
}


@dataclass(frozen=True)
class Limits:
    cpu_seconds: float = 6.0
    memory_bytes: int = 1024 * MIB
    processes: int = 32  # threads count too
    output_bytes: int = 16 * MIB  # of standard output, of standard error and of any one file
    disk_bytes: int = 64 * MIB
    disk_entries: int = 20_000  # files and folders; even an empty one takes the kernel's memory

    @property
    def sleep_seconds(self) -> float:
        """A program that sleeps or is blocked for longer than this is out of time too."""
        return 2 * self.cpu_seconds + 1

    @property
    def wall_seconds(self) -> float:
        """A run that lasts this long within its limits was starved, which is not the program's fault."""
        return 50 * self.cpu_seconds + 120


class Exceeded(Enum):
    TIME = "time"
    MEMORY = "memory"
    PROCESSES = "processes"
    OUTPUT = "output"
    FILES = "files"


@dataclass(frozen=True)
class Outcome:
    stdout: str
    stderr: str
    exit_code: int  # negative for a signal
    #: The limit that the program was stopped for. A single refused request is an exception in the program instead.
    exceeded: Exceeded | None = None


class SandboxError(RuntimeError):
    """The sandbox failed, which says nothing about the program."""


class Sandbox:
    """Gives each run a fresh sandbox, at most `workers` at once. With `isolated=False` only the limits remain."""

    def __init__(self, isolated: bool = True, workers: int | None = None) -> None:
        self.isolated = isolated
        self.workers = workers or usable_cores()
        self._threads = ThreadPoolExecutor(self.workers, thread_name_prefix="sandbox")
        self._closed = Event()

    async def run(
        self, program: str, stdin: str = "", limits: Limits | None = None, files: Mapping[str, bytes] | None = None
    ) -> Outcome:
        """Runs `program` as `main.py`, in an empty folder that also holds `files`. Cancelling ends the program."""
        cancelled = Event()
        all_files = {**(files or {}), "main.py": program.encode(errors="replace")}

        async def once() -> Outcome:
            running = self._threads.submit(self._run, all_files, stdin, limits or Limits(), cancelled)
            return await asyncio.wrap_future(running)

        try:
            # A kill may come from outside, as when memory is short. Only one that recurs is the program's.
            outcome = await once()
            killed = not outcome.exceeded and -outcome.exit_code in (signal.SIGKILL, signal.SIGTERM)
            return await once() if killed else outcome
        except OSError as error:
            raise SandboxError(str(error)) from error
        finally:
            cancelled.set()

    async def close(self) -> None:
        self._closed.set()
        await asyncio.to_thread(self._threads.shutdown, cancel_futures=True)

    def _run(self, files: dict[str, bytes], stdin: str, limits: Limits, cancelled: Event) -> Outcome:
        job = {
            **asdict(limits),
            "sleep_seconds": limits.sleep_seconds,
            "files": files,
            "import_paths": [str(folder.parent) for folder in bubblewrap.package_folders()],
            "kernel_counts_processes": self.isolated and bubblewrap.kernel_counts_processes(),
            "filter": seccomp.program(os.uname().machine) if self.isolated else b"",
            "psutil_path": None if HAS_PROC else _psutil_path(),
        }
        with ExitStack() as stack:
            streams = [stack.enter_context(_stream(text)) for text in (stdin, "", "")]
            folder = "/" if self.isolated else stack.enter_context(tempfile.TemporaryDirectory())
            home = "/tmp" if self.isolated else folder
            ours, theirs = map(stack.enter_context, socket.socketpair())
            python = [str(bubblewrap.interpreter()), "-S", "-B", "-c", SUPERVISOR, str(theirs.fileno())]
            process = subprocess.Popen(
                self._confinement(limits.disk_bytes + sum(map(len, files.values()))) + python,
                stdin=streams[0],
                stdout=streams[1],
                stderr=streams[2],
                pass_fds=[theirs.fileno()],
                cwd=folder,
                env={**ENVIRONMENT, "HOME": home, "TMPDIR": home},
                start_new_session=True,
            )
            theirs.close()
            try:
                report = self._exchange(ours, marshal.dumps(job), limits.wall_seconds, cancelled)
            finally:
                ours.close()
                self._end(process)
            stdout, stderr = (_read(stream, limits.output_bytes) for stream in streams[1:])
        if not report:
            raise SandboxError(stderr.strip()[-500:] or f"it ended with status {process.returncode} and no report")
        exit_code, limit = report.split()
        return Outcome(stdout, stderr, int(exit_code), None if limit == "-" else Exceeded(limit))

    def _confinement(self, disk_bytes: int) -> list[str]:
        if not self.isolated:
            return []
        if sys.platform != "linux":
            raise SandboxError("bubblewrap needs Linux")
        bwrap = shutil.which("bwrap")
        if not bwrap:
            raise SandboxError("bubblewrap (bwrap) is not on PATH")
        return bubblewrap.command(bwrap, disk_bytes)

    def _exchange(self, control: socket.socket, job: bytes, wall_seconds: float, cancelled: Event) -> str:
        """Sends the job and returns the supervisor's report, which is empty if it died."""
        deadline = time.monotonic() + wall_seconds
        try:
            control.settimeout(wall_seconds)
            control.sendall(job)
            control.settimeout(0.2)
            while time.monotonic() < deadline:
                if cancelled.is_set() or self._closed.is_set():
                    raise SandboxError("the run was cancelled")
                with suppress(TimeoutError):
                    return control.recv(100).decode()
        except ConnectionError:
            return ""
        raise SandboxError(f"it gave no report in {wall_seconds:.0f} s: it hung, or the machine is too busy")

    def _end(self, process: subprocess.Popen) -> None:
        """The supervisor takes everything with it once its socket closes. This is for one that cannot."""
        with suppress(subprocess.TimeoutExpired):
            process.wait(timeout=PARTING_SECONDS)
        if process.returncode is None or not self.isolated:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _psutil_path() -> str:
    spec = importlib.util.find_spec("psutil")
    if not spec or not spec.origin:
        raise SandboxError("psutil is not installed")
    return str(Path(spec.origin).parents[1])


def _stream(text: str) -> IO[bytes]:
    """A file and not a pipe, as at a contest: programs ask for its size, and the kernel can limit it."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    os.fchmod(file.fileno(), 0o666)  # It has no name; this lets another user open it as /dev/stdin.
    file.write(text.encode(errors="replace"))
    file.seek(0)
    return file


def _read(stream: IO[bytes], limit: int) -> str:
    stream.seek(0)
    return stream.read(min(limit, os.fstat(stream.fileno()).st_size)).decode(errors="replace")
