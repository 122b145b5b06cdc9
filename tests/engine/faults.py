"""Runs `golf train` with a fault that strikes at an exact point, and checks that it leaves no process behind.

usage: python -m tests.engine.faults FAULT_AS_JSON FOLDER [key=value ...]
"""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from tests.support.runs import ROOT

STATUS = {
    "kill driver": -signal.SIGKILL,
    "kill group": -signal.SIGKILL,
    "kill worker": 1,
    "kill sampler": 1,
    "ctrl-c": 130,
    "ctrl-c twice": 130,
    "terminate driver": 143,
    "terminate group": 143,
}
ACTORS = {"kill worker": "ray::WorkerDict", "kill sampler": "ray::StandaloneWorker"}


class NeverStruck(AssertionError):
    pass


@dataclass(frozen=True)
class Fault:
    """`at` is a pattern for an event: a stage's text, or `rename NAME`, `open NAME` or `delete NAME` just before it.

    It may also be `file PATTERN`, for the moment when a worker has begun to write such a file in the run's folder.
    """

    action: str
    at: str
    after_steps: int = 0  # that this start has logged


def train_with(fault, folder, *overrides):
    """Returns the finished process."""
    record = _record_of(folder)
    record.unlink(missing_ok=True)
    command = [sys.executable, "-m", "tests.engine.faults", json.dumps(asdict(fault)), str(folder), *overrides]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900, start_new_session=True)
    if not record.exists():
        assert done.returncode == 0, f"{done.stdout}{done.stderr}"
        raise NeverStruck(f"{fault} never struck\n{done.stdout}{done.stderr}")
    left = _survivors(json.loads(record.read_text()))
    assert not left, f"{fault} left {left}"
    assert done.returncode == STATUS[fault.action], f"status {done.returncode}\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr, done.stderr
    return done


def _record_of(folder):
    return Path(f"{folder}.processes.json")


def _survivors(started_at):
    """Ends them, so that a failing test leaves nothing either."""

    def running():
        for pid, started in started_at.items():
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(int(pid))
                if abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                    yield process

    deadline = time.monotonic() + 60
    while list(running()) and time.monotonic() < deadline:
        time.sleep(0.2)
    left = {process: process.name() for process in running()}
    for process in left:
        process.kill()
    return list(left.values())


def _strike(action, folder):
    children = psutil.Process().children(recursive=True)
    _record_of(folder).write_text(json.dumps({child.pid: child.create_time() for child in children}))
    if actor := ACTORS.get(action):
        next(child for child in children if "".join(child.cmdline()).startswith(actor)).kill()
        threading.Event().wait()  # as if the driver were waiting for a slow grader, and not for that worker
    number = {"kill": signal.SIGKILL, "ctrl-c": signal.SIGINT, "terminate": signal.SIGTERM}[action.split()[0]]
    os.kill(os.getpid() if action.endswith("driver") else 0, number)
    if action.endswith("twice"):
        time.sleep(1)
        os.kill(0, number)
        threading.Event().wait()  # only a stop that does not wait for the step gets past this


def _arm(fault, folder):
    from golf.core.console import Console

    steps, struck = 0, False
    show_stage, show_step = Console.stage, Console.step

    def event(text):
        nonlocal struck
        if not struck and steps >= fault.after_steps and re.fullmatch(fault.at, text):
            struck = True
            _strike(fault.action, folder)

    def stage(console, text):
        show_stage(console, text)
        event(text)

    def step(console, number, *rest):
        nonlocal steps
        show_step(console, number, *rest)
        steps += bool(number)

    def audit(name, arguments):
        verb = {"os.rename": "rename", "open": "open", "shutil.rmtree": "delete"}.get(name)
        if verb and str(arguments[0]).startswith(f"{folder}/") and Path(arguments[0]).exists():
            event(f"{verb} {Path(arguments[0]).relative_to(folder)}")

    def watch_files():
        while steps < fault.after_steps or not any(folder.glob(fault.at.removeprefix("file "))):
            time.sleep(0.002)
        _strike(fault.action, folder)

    Console.stage, Console.step = stage, step
    sys.addaudithook(audit)
    if fault.at.startswith("file "):
        threading.Thread(target=watch_files, daemon=True).start()


if __name__ == "__main__":
    from golf.cli import main

    fault, folder, *overrides = sys.argv[1:]
    _arm(Fault(**json.loads(fault)), Path(folder))
    sys.exit(main(["train", *overrides, f"trainer.default_local_dir={folder}"]))
