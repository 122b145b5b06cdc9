"""Every file, server and secret that these programs look for is one that the test itself made."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest

import golf
from golf.tasks.code.sandbox import bubblewrap, runner, seccomp
from golf.tasks.code.sandbox.runner import MIB, Exceeded, Limits, Sandbox, SandboxError

both_modes = pytest.mark.parametrize("isolated", [True, False], ids=["bubblewrap", "subprocess"])

# Bounded, so that a broken limit fails the test and not the machine.
FORK_UNTIL_REFUSED = """
import os, time
started = 0
try:
    while started < 40:
        if os.fork() == 0:
            time.sleep(20)
            os._exit(0)
        started += 1
except BlockingIOError:
    print(started)
else:
    time.sleep(20)
"""


def run(program, stdin="", isolated=True, **limits):
    async def once():
        sandbox = Sandbox(isolated)
        try:
            return await sandbox.run(program, stdin, Limits(**limits))
        finally:
            await sandbox.close()

    return asyncio.run(once())


def sleeper(new_session=True):
    """Returns a program that leaves a child behind, and a function that tells whether that child lives."""
    seconds = f"60.{uuid.uuid4().int % 10**12}"
    program = f"import subprocess; subprocess.Popen(['sleep', '{seconds}'], start_new_session={new_session})\n"
    return program, lambda: any(p.info["cmdline"] == ["sleep", seconds] for p in psutil.process_iter(["cmdline"]))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@both_modes
def test_streams_and_exit_code(isolated):
    outcome = run("import sys; print(input().upper()); print('é', file=sys.stderr); exit(3)", "été\n", isolated)
    assert (outcome.stdout, outcome.stderr, outcome.exit_code, outcome.exceeded) == ("ÉTÉ\n", "é\n", 3, None)


def test_traceback_holds_only_the_program():
    stderr = run("x = 1\nx / 0").stderr
    assert stderr.count("File ") == 1
    assert 'File "main.py", line 2' in stderr


def test_full_python_works():
    program = """
import decimal, multiprocessing, os, sqlite3, subprocess, sys, tempfile, threading, zlib
import numpy, sortedcontainers
def square(x): return x * x
with multiprocessing.Pool(2) as pool: print(sum(pool.map(square, range(4))))
threading.stack_size(256 << 20)
threading.Thread(target=print, args=[numpy.arange(4).sum()]).start()
with tempfile.TemporaryFile() as file: file.write(b"x")
assert subprocess.check_output([sys.executable, "-c", "print(1)"]) == b"1\\n"
assert os.fstat(0).st_size == 2 and open("/dev/stdin").read() == "ab"
"""
    outcome = run(program, "ab")
    assert (outcome.stdout, outcome.stderr, outcome.exit_code) == ("14\n6\n", "", 0)


def test_files_and_secrets_are_out_of_sight(tmp_path, monkeypatch):
    data = tmp_path / "answers.txt"
    data.write_text("42")
    monkeypatch.setenv("GOLF_TEST_SECRET", "hunter2")
    paths = [str(data), golf.__file__, __file__, pytest.__file__]
    outcome = run(f"import os; print([p for p in {paths} if os.path.exists(p)]); print(os.environ)")
    assert outcome.stdout.startswith("[]\n")
    assert "hunter2" not in outcome.stdout


def test_only_scratch_folders_are_writable_and_no_run_sees_another():
    program = """
import os, sys
print(os.path.exists("/tmp/left"), os.listdir("/dev/shm"))
print([p for p in ("/", "/dev", "/usr/lib", sys.prefix + "/lib", "/tmp", "/dev/shm") if os.access(p, os.W_OK)])
open("/tmp/left", "w").close(); open("/dev/shm/left", "w").close()
"""
    assert run(program).stdout == run(program).stdout == "False []\n['/tmp', '/dev/shm']\n"


def test_a_server_on_loopback_is_out_of_reach():
    with socket.create_server(("127.0.0.1", 0)) as server:
        program = f"import socket; socket.create_connection({server.getsockname()})"
        assert run(program, isolated=False).exit_code == 0
        assert "ConnectionRefusedError" in run(program).stderr


def test_unix_sockets_are_out_of_reach(tmp_path_factory):
    for address in (str(tmp_path_factory.mktemp("s") / "s"), f"\0golf-{uuid.uuid4()}"):
        with socket.create_server(address, family=socket.AF_UNIX):
            program = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
            assert [run(program, isolated=isolated).exit_code for isolated in (False, True)] == [0, 1]


@pytest.mark.skipif(not seccomp.program(os.uname().machine), reason="has no filter for this processor")
def test_memory_and_disk_that_no_limit_counts_are_refused():
    program = """
import ctypes, errno, os, socket
libc = ctypes.CDLL(None, use_errno=True)
for call in (
    lambda: libc.memfd_create(b"hoard", 0),
    lambda: libc.shmget(0, 1 << 20, 0o1600),
    lambda: libc.fallocate(2, 1, ctypes.c_long(0), ctypes.c_long(1 << 20)),  # 1 keeps the file's size
    lambda: libc.socket(socket.AF_NETLINK, socket.SOCK_RAW, 0),
):
    print(call(), errno.errorcode.get(ctypes.get_errno()))
"""
    assert run(program).stdout == "-1 ENOSYS\n" * 4


def test_empty_files_are_counted():
    assert run("import os\nfor n in range(200): os.mkdir(str(n))", disk_entries=100).exceeded is Exceeded.FILES


def test_a_program_cannot_end_or_stop_its_supervisor():
    outcome = run("import os, signal; os.kill(1, signal.SIGKILL); os.kill(1, signal.SIGSTOP); print('on')")
    assert (outcome.stdout, outcome.exit_code) == ("on\n", 0)


@pytest.mark.parametrize(
    ("program", "limits", "exceeded"),
    [
        ("import time; data = b'x' * (40 << 20); time.sleep(60)", {"memory_bytes": 100 * MIB}, Exceeded.MEMORY),
        ("import time; time.sleep(60)", {"processes": 3}, Exceeded.PROCESSES),
    ],
)
def test_limits_hold_without_proc(monkeypatch, program, limits, exceeded):
    monkeypatch.setattr(runner, "HAS_PROC", False)
    assert run(f"import os; os.fork(); os.fork(); {program}", isolated=False, **limits).exceeded is exceeded


@both_modes
def test_cpu_limit(isolated):
    assert run("while True: pass", isolated=isolated, cpu_seconds=0.1).exceeded is Exceeded.TIME


def test_cpu_of_children_counts():
    program = "import os, time\nif os.fork(): time.sleep(60)\nwhile True: pass"
    assert run(program, cpu_seconds=0.2).exceeded is Exceeded.TIME


def test_waiting_is_not_cpu_time_but_endless_sleep_ends():
    assert run("import time; time.sleep(0.5)", cpu_seconds=0.2).exceeded is None
    assert run("import time; time.sleep(60)", cpu_seconds=0.1).exceeded is Exceeded.TIME


def test_the_wall_clock_backstop_is_no_outcome(monkeypatch):
    monkeypatch.setattr(Limits, "wall_seconds", 0.3)
    with pytest.raises(SandboxError):
        run("import time; time.sleep(60)")


@both_modes
def test_memory_limit(isolated):
    assert "MemoryError" in run("bytearray(200 << 20)", isolated=isolated, memory_bytes=100 * MIB).stderr


def test_memory_is_summed_over_processes():
    program = "import os, time; os.fork(); os.fork(); data = b'x' * (40 << 20); time.sleep(60)"
    assert run(program, memory_bytes=100 * MIB).exceeded is Exceeded.MEMORY


@both_modes
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_output_limit(isolated, stream):
    outcome = run(f"import sys\nwhile True: sys.{stream}.write('x' * 999)", isolated=isolated, output_bytes=5000)
    assert outcome.exceeded is Exceeded.OUTPUT
    assert len(getattr(outcome, stream)) == 5000


@pytest.mark.parametrize("folder", ["/tmp", "/dev/shm"])
def test_disk_limit(folder):
    program = f"for n in range(20):\n with open(f'{folder}/{{n}}', 'wb') as file: file.write(bytes(1 << 18))"
    assert "No space left" in run(program, disk_bytes=MIB).stderr


@pytest.mark.skipif(not bubblewrap.kernel_counts_processes(), reason="needs Linux 5.14")
def test_the_kernel_refuses_the_process_after_the_last():
    assert run(FORK_UNTIL_REFUSED, processes=5).stdout == "4\n"


def test_the_supervisor_counts_processes_where_the_kernel_does_not():
    assert run(FORK_UNTIL_REFUSED, isolated=False, processes=5).exceeded is Exceeded.PROCESSES


@both_modes
def test_nothing_outlives_a_run(isolated):
    program, alive = sleeper(new_session=isolated)
    assert run(program, isolated=isolated).exit_code == 0
    eventually(lambda: not alive())


@both_modes
def test_nothing_outlives_a_killed_parent(isolated):
    program, alive = sleeper(new_session=isolated)
    program += "import time; time.sleep(60)"
    script = (
        "import asyncio; from golf.tasks.code.sandbox.runner import *;"
        f"asyncio.run(Sandbox({isolated}).run({program!r}, limits=Limits(cpu_seconds=60)))"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as parent:
        try:
            eventually(alive)
        finally:
            parent.kill()
    eventually(lambda: not alive())


def test_cancelling_ends_the_program():
    program, alive = sleeper()

    async def cancel():
        sandbox = Sandbox()
        running = asyncio.create_task(sandbox.run(program + "import time; time.sleep(60)", limits=Limits(60)))
        await asyncio.to_thread(eventually, alive)
        running.cancel()
        await asyncio.to_thread(eventually, lambda: not alive())
        await sandbox.close()

    asyncio.run(cancel())


def test_workers_bound_the_runs_at_once():
    async def spans():
        sandbox = Sandbox(workers=1)
        program = "import time; start = time.monotonic(); time.sleep(0.1); print([start, time.monotonic()])"
        outcomes = await asyncio.gather(sandbox.run(program), sandbox.run(program))
        await sandbox.close()
        return sorted(json.loads(outcome.stdout) for outcome in outcomes)

    first, second = asyncio.run(spans())
    assert first[1] <= second[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as a normal user")
@pytest.mark.parametrize("wrapper", [[], ["unshare", "-n"], ["unshare", "-r", "-n"]], ids=" ".join)
def test_as_a_normal_user_and_without_a_network(wrapper):
    if not shutil.which("python3", path="/usr/bin"):
        pytest.skip("needs a system Python, which a normal user can reach")
    script = (
        "import asyncio; from golf.tasks.code.sandbox.runner import *;"
        f"print(asyncio.run(Sandbox().run({FORK_UNTIL_REFUSED!r}, limits=Limits(processes=5))).stdout, end='')"
    )
    user = ["setpriv", "--reuid=54321", "--regid=54321", "--clear-groups"]
    # Only root may make a network namespace without a user namespace.
    command = wrapper + user if wrapper == ["unshare", "-n"] else user + wrapper
    result = subprocess.run(
        [*command, "/usr/bin/python3", "-B", "-c", script],
        cwd=Path(golf.__file__).parent.parent,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    )
    assert (result.stdout, result.stderr) == ("4\n", "")
