"""A system-call filter for what namespaces and resource limits leave open."""

import errno
import struct
from functools import cache

_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # the column below, and the kernel's AUDIT_ARCH
_REFUSED = {
    # These hold memory or disk that no limit counts.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "fallocate": (285, 47),
    # The session's keyring is inherited.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # No solution needs these, and the first would get round the filter.
    "io_uring_setup": (425, 425),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}
_SOCKET = (41, 198)
_FAMILIES = (1, 2, 10)  # Unix, IPv4 and IPv6. A network namespace does not confine all others, such as vsock.
_X32 = 0x40000000  # from here on, the same calls have second numbers

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06  # of classic BPF
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16  # offsets in struct seccomp_data
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.ENOSYS  # Libraries fall back on older calls after ENOSYS.


@cache
def program(machine: str) -> bytes:
    """Returns the filter for seccomp(2), or nothing for a processor whose numbers are not listed here."""
    if machine not in _MACHINES:
        return b""
    column, architecture = _MACHINES[machine]
    steps = [_step(_LOAD, _ARCHITECTURE), _step(_IF_EQUAL, architecture, skip_if_true=1), _step(_RETURN, _REFUSE)]
    steps += [_step(_LOAD, _NUMBER), _return_if(_IF_AT_LEAST, _X32, _REFUSE)]
    steps += [_return_if(_IF_EQUAL, numbers[column], _REFUSE) for numbers in _REFUSED.values()]
    steps += [_step(_IF_EQUAL, _SOCKET[column], skip_if_true=1), _step(_RETURN, _ALLOW), _step(_LOAD, _FIRST_ARGUMENT)]
    steps += [_return_if(_IF_EQUAL, family, _ALLOW) for family in _FAMILIES]
    return b"".join([*steps, _step(_RETURN, _REFUSE)])


def _return_if(test: int, value: int, action: int) -> bytes:
    return _step(test, value, skip_if_false=1) + _step(_RETURN, action)


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)
