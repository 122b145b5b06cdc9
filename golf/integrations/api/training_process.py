"""Trains in a fresh process, since the user's own may have imported verl, started Ray or set up torch.distributed."""

import itertools
import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import golf
from golf.core.console import printable_output
from golf.core.errors import GraderDown, RunFailed, UserError
from golf.core.privacy import learn_secrets
from golf.core.settings import format_overrides
from golf.core.user_code import pickle_by_value
from golf.engine.stopping import handling
from golf.envs.base import Environment, check_environment
from golf.envs.task import WeightedEnv
from golf.integrations.api.display import setup_logging

logger = logging.getLogger(__name__)

_run_numbers = itertools.count()
_RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK")
# What a launcher sets for its own ranks. Ray's workers would take it for theirs.
_LAUNCHER_VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK", "GROUP_WORLD_SIZE")
_LAUNCHER_PREFIXES = ("MASTER_", "ROLE_", "TORCHELASTIC_", "ACCELERATE_")


@dataclass(frozen=True)
class TrainingProcess:
    """A run's command-line arguments and environments, which are pickled for the child process."""

    arguments: Sequence[str]
    weighted_envs: Sequence[WeightedEnv]
    each_epoch: Sequence[str] = ()  # keys that become the number of steps in an epoch, which only the plan knows
    config: Path | None = None
    dry_run: bool = False

    def run_in_child(self) -> Path:
        """Returns the run's folder."""
        return run_in_child(self)

    def run(self) -> Path:
        from golf.config.files import compose_with_file
        from golf.engine import launch
        from golf.plan.plan import make_plan
        from golf.report.page import write_run_report
        from golf.sampling.local import load_model
        from golf.tasks.task_set import TaskSet

        settings = compose_with_file(self.config, self.arguments)
        plan = make_plan(settings, TaskSet(settings.tasks, "env", load_model, self.weighted_envs))
        for key in self.each_epoch:
            settings.config.trainer[key] = plan.steps_per_epoch
        print(plan.describe(), file=sys.stderr, flush=True)
        if self.dry_run:
            launch.dry_run(plan, sys.stderr)
        else:
            launch.train(plan, write_run_report)
        return Path(settings.config.trainer.default_local_dir)


def run_in_child(work: Any) -> Any:
    """Returns what `work.run()` gives in a child process, or raises what it raised."""
    with tempfile.TemporaryDirectory(prefix="golf-") as folder:
        request, outcome = Path(folder, "request"), Path(folder, "outcome")
        request.write_bytes(pickle_by_value(work))
        command = [sys.executable, "-c", f"from {__name__} import main; main()", str(request), str(outcome)]
        status = _wait(subprocess.Popen(command, env=_child_environment()))
        if not outcome.exists():
            raise RunFailed(f"the run's process ended with status {status}. Its error, if any, is above.")
        result = pickle.loads(outcome.read_bytes())
    if isinstance(result, BaseException):
        raise result
    return result


def as_arguments(overrides: Sequence[str] | Mapping[str, Any]) -> list[str]:
    if isinstance(overrides, Mapping):
        return format_overrides(overrides)
    return [overrides] if isinstance(overrides, str) else list(overrides)


def named_environments(env: Environment | Sequence[Environment] | Mapping[str, Environment]) -> dict[str, Environment]:
    """Names each after its class, unless a dict has named them, and checks it."""
    named, seen = dict(env) if isinstance(env, Mapping) else {}, Counter[str]()
    for environment in () if isinstance(env, Mapping) else env if isinstance(env, Sequence) else [env]:
        seen[name := type(environment).__name__.removesuffix("Env").lower() or "env"] += 1
        named[name if seen[name] == 1 else f"{name}{seen[name]}"] = environment
    for name, environment in named.items():
        check_environment(name, environment)
    return named


@printable_output()
def main() -> None:
    request, outcome = map(Path, sys.argv[1:])
    setup_logging()
    learn_secrets()
    try:
        result = pickle.loads(request.read_bytes()).run()
    except (UserError, GraderDown, RunFailed, KeyboardInterrupt, SystemExit) as error:
        result = error
    outcome.write_bytes(pickle.dumps(result))


def _wait(child: "subprocess.Popen[bytes]") -> int:
    """Passes signals on at once, so that the child takes one that reached us both for a single request to stop."""
    with handling([signal.SIGINT, signal.SIGTERM], lambda received, _: child.send_signal(received)):
        return child.wait()


def _child_environment() -> dict[str, str]:
    launched = "TORCHELASTIC_RUN_ID" in os.environ
    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in _LAUNCHER_VARIABLES and not name.startswith(_LAUNCHER_PREFIXES)
    }
    if launched and environment.get("OMP_NUM_THREADS") == "1":  # torchrun's default, for ranks that here only wait
        del environment["OMP_NUM_THREADS"]
    # Whatever the script can import, so can the run.
    paths = [*(str(Path(path).absolute()) for path in sys.path), str(Path(golf.__file__).parents[1])]
    return environment | {"PYTHONPATH": os.pathsep.join(dict.fromkeys(paths))}


def run_on_rank_zero(run: Callable[[], Path]) -> Path | None:
    """Calls `run` on rank 0 alone, since under torchrun or `accelerate launch` every rank runs the script.

    The others wait for its result. Returns None on a rank that cannot get it.
    """
    rank = next((os.environ[name] for name in _RANK_VARIABLES if os.environ.get(name)), "0")
    store = _launcher_store()
    key = f"golf/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}/{next(_run_numbers)}"
    if rank == "0":
        folder = None
        try:
            folder = run()
            return folder
        finally:
            if store is not None:
                store.set(key, json.dumps(folder and str(folder)))
    if store is None:
        logger.warning("Rank 0 starts the run. Rank %s does nothing, and its model stays untrained.", rank)
        return None
    while not store.check([key]):
        time.sleep(1)
    if (shared := json.loads(store.get(key))) is None:
        raise RunFailed("the run, which rank 0 started, has failed.")
    return Path(shared)


def _launcher_store() -> Any:
    """torchrun's own key-value store. `accelerate launch` starts its ranks with torchrun too."""
    if os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
        return None
    from torch.distributed import TCPStore

    return TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), is_master=False)
