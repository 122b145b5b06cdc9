"""The first process in the sandbox: it forks the program, watches it and reports how it ended.

This file's text is given to `python -c`. It starts once for every run, so it imports only what loads at once.
Its argument is a socket: the job arrives on it, the report leaves on it, and when it closes everything ends.
"""

# ruff: noqa: PTH123, PTH208
import _signal  # `signal` imports `enum`, which is slow to load.
import marshal
import os
import resource
import select
import site
import sys
import time

TICK = 0.05
PR_SET_DUMPABLE, PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 4, 22, 2
PROGRAM_FILE = "main.py"
SCRATCH = ("/tmp", "/dev/shm")


def main() -> None:
    control = int(sys.argv[1])
    with open(control, "rb", closefd=False) as stream:
        job = marshal.load(stream)
    for name, content in job["files"].items():
        with open(name, "wb") as file:
            file.write(content)

    # Process 1 receives no signal from its own namespace unless it has a handler, as Python has for SIGINT.
    _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
    allow_tracing(False)
    apply_filter(job["filter"])
    child = os.fork()
    if child == 0:
        allow_tracing(True)
        os.close(control)
        apply_limits(job)
        run_program(job["import_paths"])
        return
    try:
        os.write(control, watch(child, control, job).encode())
    finally:
        if os.getpid() != 1:  # Without a namespace that ends with us, end our process group.
            os.killpg(0, _signal.SIGKILL)
    os._exit(0)


def allow_tracing(allowed: bool) -> None:
    """The program has our user id, and could otherwise attach to us as a debugger."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, int(allowed), 0, 0, 0)


def apply_filter(program: bytes) -> None:
    """Before the fork, so that a failure is the sandbox's and not the program's."""
    if program:
        import ctypes

        steps = ctypes.create_string_buffer(program)
        header = (ctypes.c_size_t * 2)(len(program) // 8, ctypes.addressof(steps))  # struct sock_fprog
        if ctypes.CDLL(None).prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, header, 0, 0):
            sys.exit("the kernel refused the system-call filter")


def apply_limits(job: dict) -> None:
    limits = {
        resource.RLIMIT_CPU: int(job["cpu_seconds"]) + 2,  # `watch` stops it sooner
        resource.RLIMIT_FSIZE: job["output_bytes"] + 1,
        resource.RLIMIT_NOFILE: 128,
        resource.RLIMIT_CORE: 0,
    }
    if sys.platform == "linux":
        limits[resource.RLIMIT_AS] = job["memory_bytes"]
        limits[resource.RLIMIT_STACK] = 120 << 20  # for deep recursion; the kernel leaves 128 MiB free for it
    if job["kernel_counts_processes"]:
        limits[resource.RLIMIT_NPROC] = job["processes"] + 1  # we count too
    for kind, value in limits.items():
        ceiling = resource.getrlimit(kind)[1]
        allowed = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        resource.setrlimit(kind, (allowed, allowed))


def run_program(import_paths: list[str]) -> None:
    """Does what `python main.py` would, without starting a second interpreter."""
    _signal.signal(_signal.SIGINT, _signal.default_int_handler)
    site.setquit()
    sys.path += import_paths
    sys.argv = [PROGRAM_FILE]
    module = sys.modules["__main__"] = type(sys)("__main__")
    module.__file__ = PROGRAM_FILE
    try:
        with open(PROGRAM_FILE, "rb") as file:
            source = file.read()
        exec(compile(source, PROGRAM_FILE, "exec"), vars(module))
    except Exception as error:
        frames = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


def watch(child: int, control: int, job: dict) -> str:
    """Returns the exit status and the name of the limit that was exceeded, or `-`.

    The kernel limits each process alone, so the sums over all of them are checked here.
    """
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    _signal.signal(_signal.SIGCHLD, lambda *_: None)
    next_look, asleep, usage = time.monotonic() + TICK, 0.0, Usage()
    while True:
        ended, status = os.waitpid(-1, os.WNOHANG)
        if ended == child:
            return f"{os.waitstatus_to_exitcode(status)} {exceeded(job, Usage()) or '-'}"
        if time.monotonic() >= next_look:
            before, usage = usage, Usage()
            if job["psutil_path"]:
                usage.add_without_proc(job["psutil_path"], before)
            else:
                usage.add_living_processes()
            # Waiting for a core is not sleep, so a busy machine never uses up a program's time.
            asleep += 0 if usage.runnable else TICK
            limit = "time" if asleep > job["sleep_seconds"] else exceeded(job, usage)
            if limit:
                return f"{-_signal.SIGKILL} {limit}"
            next_look = time.monotonic() + TICK
        ready = select.select([control, woken], [], [], 0 if ended else TICK)[0]
        if control in ready:
            return ""
        if woken in ready:
            os.read(woken, 4096)


class Usage:
    """What the program has used. At first it holds only the processes that have ended."""

    def __init__(self) -> None:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.cpu_seconds = ended.ru_utime + ended.ru_stime
        self.memory_bytes = self.threads = 0
        self.runnable = False

    def add_living_processes(self) -> None:
        me = os.getpid()
        for pid in os.listdir("/proc"):
            try:
                if pid.isdigit() and int(pid) != me and me in (1, os.getsid(int(pid))):
                    stat = read_stat(f"/proc/{pid}")
                    self.cpu_seconds += sum(map(int, stat[11:15])) / os.sysconf("SC_CLK_TCK")
                    self.threads += int(stat[17])
                    self.memory_bytes += int(stat[21]) * resource.getpagesize()
                    for thread in os.listdir(f"/proc/{pid}/task"):
                        self.runnable |= read_stat(f"/proc/{pid}/task/{thread}")[0] in (b"R", b"D")
            except OSError:
                pass  # It has just ended.

    def add_without_proc(self, psutil_path: str, before: "Usage") -> None:
        """For macOS. It calls sleeping processes running, so only the use of CPU time shows that one is awake."""
        if psutil_path not in sys.path:
            sys.path.append(psutil_path)
        import psutil

        for process in psutil.Process().children(recursive=True):
            try:
                self.cpu_seconds += sum(process.cpu_times()[:4])
                self.threads += process.num_threads()
                self.memory_bytes += process.memory_info().rss
            except psutil.Error:
                continue  # It has just ended.
        self.runnable = self.cpu_seconds > before.cpu_seconds


def read_stat(folder: str) -> list[bytes]:
    """Returns the fields of proc_pid_stat(5) from the third on."""
    with open(f"{folder}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()


def exceeded(job: dict, usage: Usage) -> str | None:
    if max(os.fstat(1).st_size, os.fstat(2).st_size) > job["output_bytes"]:
        return "output"
    if os.getpid() == 1 and any(s.f_files - s.f_ffree > job["disk_entries"] for s in map(os.statvfs, SCRATCH)):
        return "files"
    if usage.cpu_seconds > job["cpu_seconds"]:
        return "time"
    if usage.memory_bytes > job["memory_bytes"]:
        return "memory"
    return "processes" if usage.threads > job["processes"] else None


if __name__ == "__main__":
    main()
