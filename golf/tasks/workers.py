"""A pool of grader processes, which replaces those that hang or die.

A worker runs one function, `serve(parent, setup)`, where `parent` is a `multiprocessing` connection. It first sends an
exception if it cannot work, or else whether it takes many requests at once. Then it answers each `(number, request)`
with `(number, reply)`. Threads do the waiting, so a pool belongs to no event loop.
"""

import asyncio
import concurrent.futures
import itertools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from typing import Any

LOAD_SECONDS = 600.0
#: How long after its time a request may take to be given up by its worker, before it counts as blocking the others.
GRACE_SECONDS = 2.0

# `multiprocessing` would import the caller's main module again, and torch with it.
_START = """
import sys
_, module, descriptor, *sys.path[:] = sys.argv
del sys.argv[1:]
import contextlib, importlib, multiprocessing.connection, os
os.set_inheritable(int(descriptor), False)
parent = multiprocessing.connection.Connection(int(descriptor))
with contextlib.suppress(EOFError, ConnectionError):
    importlib.import_module(module).serve(parent, parent.recv())
os._exit(0)  # Threads that were left behind must not keep the process alive.
"""
# A worker that is stuck in C cannot notice that we have died. A shell can: its input closes.
_GUARD = 'read _; kill -s KILL -- "-$0"'
_STANDARD_ERROR = 2
_LOADED = -1  # the number of the reply that a worker sends first


class WorkerLost(Exception):
    """The process ended or hung before it replied."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # negative for a signal; None unless it ended


class WorkerHung(WorkerLost):
    """It was killed for taking too long over a request."""


@dataclass(frozen=True)
class Service:
    title: str  # begins a sentence: "The math grader"
    module: str  # holds `serve`
    setup: Any
    seconds: float  # of wall time, for one request


class Worker:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._socket, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-u", "-c", _START, service.module, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # so that what it starts can be killed with it
            )
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.alive = True
        self.shared = False
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._loaded: Future[Any] = Future()
        self._waiting = {_LOADED: self._loaded}
        # The socket blocks, so one thread writes to it and another reads.
        self._writer = ThreadPoolExecutor(1)
        self._writer.submit(self._socket.send, service.setup)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def load(self) -> None:
        if not concurrent.futures.wait([self._loaded], LOAD_SECONDS).done:
            raise WorkerLost(f"{self._service.title} did not load within {LOAD_SECONDS:g} s.")
        if isinstance(reply := self._loaded.result(), Exception):
            raise reply
        self.shared = reply

    def ask(self, request: Any) -> Any:
        reply: Future[Any] = Future()
        with self._lock:
            if not self.alive:
                raise WorkerLost(f"{self._service.title}'s process has ended.")
            number = next(self._numbers)
            self._waiting[number] = reply
            self._writer.submit(self._socket.send, (number, request))
        seconds = min(self._service.seconds + (GRACE_SECONDS if self.shared else 0), threading.TIMEOUT_MAX)
        if not concurrent.futures.wait([reply], seconds).done:
            self.end()
            raise WorkerHung(f"{self._service.title} did not reply within {self._service.seconds:g} s.")
        return reply.result()

    def end(self) -> None:
        self._kill()
        self._process.wait()
        self._guard.wait()

    def _kill(self) -> None:
        with self._lock:
            if self.alive:
                self.alive = False
                with suppress(ProcessLookupError, PermissionError):  # the latter is macOS's word for a zombie
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._guard.kill()

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            number, reply = _LOADED, self._socket.recv()
            while True:
                self._waiting.pop(number).set_result(reply)
                number, reply = self._socket.recv()
        self.end()
        status = self._process.returncode
        for future in self._waiting.values():
            future.set_exception(WorkerLost(f"{self._service.title}'s process ended with status {status}.", status))
        self._writer.shutdown(cancel_futures=True)
        self._socket.close()
        self._guard.communicate()  # closes its input


class Pool:
    """Runs up to `size` requests at once. Workers start when they are needed, and end with this process."""

    def __init__(self, service: Service, size: int) -> None:
        self._service = service
        self._threads = ThreadPoolExecutor(size, thread_name_prefix=service.module)
        self._taking = threading.Lock()
        self._listing = threading.Lock()  # never held for long, so that `close` need not wait for a start
        self._workers: list[Worker] = []
        self._free: list[Worker] = []
        self._refusal: Exception | None = None

    async def check(self) -> None:
        """Starts a worker. Raises what `ask` would."""
        await asyncio.wrap_future(self._threads.submit(lambda: self._release(self._take())))

    async def ask(self, request: Any) -> Any:
        """Raises WorkerLost, or the exception with which a worker refused to start."""
        return await asyncio.wrap_future(self._threads.submit(self._ask, request))

    def close(self) -> None:
        with self._listing:
            self._refusal = WorkerLost(f"{self._service.title} was closed.")
        for worker in self._workers:
            worker.end()
        self._threads.shutdown(wait=False)  # What is still queued meets the refusal.

    def _ask(self, request: Any) -> Any:
        worker = self._take()
        reply = worker.ask(request)
        self._release(worker)
        return reply

    def _take(self) -> Worker:
        # One start at a time, so that quick requests are served by few processes.
        with self._taking:
            with self._listing:
                self._free = [worker for worker in self._free if worker.alive]
                if self._free:
                    return self._free[-1] if self._free[-1].shared else self._free.pop()
            worker = self._start()
            if worker.shared:
                self._free.append(worker)
            return worker

    def _release(self, worker: Worker) -> None:
        if not worker.shared:
            with self._listing:
                self._free.append(worker)

    def _start(self) -> Worker:
        with self._listing:
            if self._refusal:
                raise self._refusal.with_traceback(None)
            try:
                worker = Worker(self._service)
            except OSError as error:
                raise WorkerLost(f"{self._service.title}'s process could not be started: {error}.") from None
            self._workers = [*(other for other in self._workers if other.alive), worker]
        try:
            worker.load()
        except Exception as error:
            worker.end()
            if not isinstance(error, WorkerLost):  # It would refuse again.
                self._refusal = error
            raise
        return worker
