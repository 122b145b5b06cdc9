"""A Ray of the run's own: it keeps to loopback, is out of reach of the terminal's signals, and ends with the driver."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._private import node, services
from verl.single_controller.ray.base import RayWorkerGroup
from verl.utils.net_utils import get_free_port

# A driver that is killed cannot clean up. A shell can: its input closes.
_GUARD = 'read _; rm -rf -- "$0"; kill -s KILL 0'


@contextmanager
def local_ray(options: dict[str, Any], nominal_gpus: bool) -> Iterator[None]:
    """`options` are those of `ray.init`."""
    home = Path(tempfile.mkdtemp(prefix="golf-"))
    quiet = subprocess.DEVNULL
    guard = subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, home], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, preexec_fn=os.setpgrp
    )
    try:
        # Unless it finds this file, Ray asks the cloud metadata addresses which cloud it is on.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        workers = options["runtime_env"]["env_vars"]
        workers.setdefault("HOME", str(Path.home()))
        # Ray writes this run's access token there too, where the workers would no longer look.
        if "RAY_AUTH_TOKEN_PATH" not in os.environ:
            workers["RAY_AUTH_TOKEN_PATH"] = str(home / ".ray" / "auth_token")
        # The ranks meet in a file, because torch's TCP store would listen on every interface.
        workers["GOLF_RANKS_MEET_IN"] = str(home)
        user_base = os.environ.get("PYTHONUSERBASE", str(Path.home() / ".local"))
        with patch.dict(os.environ, HOME=str(home), PYTHONUSERBASE=user_base), _starting_in_group(guard.pid):
            if nominal_gpus:  # Ray refuses to count more GPUs than this lists
                os.environ.pop("CUDA_VISIBLE_DEVICES", None)
            with nullcontext() if options["include_dashboard"] else _without_cluster_services():
                ray.init(**options)
        with patch.object(RayWorkerGroup, "_get_master_addr_port", _meet_on_this_machine):
            yield
    finally:
        ray.shutdown()
        guard.communicate(b"\n")


def _without_cluster_services() -> AbstractContextManager[object]:
    """Spares two Python processes: the autoscaler's, and the one that would only gather usage statistics."""

    def no_address(head: Any, **_: Any) -> None:
        head._webui_url = ""

    return patch.multiple(node.Node, start_monitor=lambda _: None, start_api_server=no_address)


def _meet_on_this_machine(group: Any, *_: Any, **__: Any) -> None:
    """verl would start a worker only to ask it for its address and a free port."""
    if group._master_addr is None:
        address = ray.util.get_node_ip_address()
        group._master_addr, group._master_port = address, str(get_free_port(address)[0])


@contextmanager
def _starting_in_group(group: int) -> Iterator[None]:
    """In the driver's process group, Ray would die of the very SIGTERM that asks the run to save."""
    start, our_group = services.ConsolePopen, os.getpgrp()

    def start_in_group(*args: Any, preexec_fn: Callable[[], None], **kwargs: Any) -> Any:
        def prepare() -> None:
            os.setpgid(0, group)
            preexec_fn()

        kwargs["stdin"] = kwargs.get("stdin") or subprocess.DEVNULL  # reading a terminal would halt the group
        return start(*args, preexec_fn=prepare, **kwargs)

    with patch.object(services, "ConsolePopen", start_in_group):
        yield
    with suppress(OSError):  # on macOS Ray moves the driver into a new group, which Ctrl-C would not reach
        os.setpgid(0, our_group)
