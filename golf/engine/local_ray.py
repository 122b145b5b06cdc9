"""A Ray of the run's own: it keeps to loopback, is out of reach of the terminal's signals, and ends with the driver."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import ray

from golf.engine import patches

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
        with patches.starting_with_home(str(home)), patches.starting_in_group(guard.pid):
            if nominal_gpus:  # Ray refuses to count more GPUs than this lists
                os.environ.pop("CUDA_VISIBLE_DEVICES", None)
            with nullcontext() if options["include_dashboard"] else patches.without_cluster_services():
                ray.init(**options)
        with patches.meeting_on_this_machine():
            yield
    finally:
        ray.shutdown()
        guard.communicate(b"\n")
