"""Runs a job under torchrun, shows its progress, and writes the trained model."""

import json
import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from omegaconf import OmegaConf

from golf.config.hardware import local_gpus
from golf.core.console import Console
from golf.core.errors import RunFailed, UserError
from golf.core.ownership import is_in_the_way, new_folder, set_aside
from golf.engine.environment import loopback_environment, worker_environment
from golf.engine.sft import rank
from golf.engine.sft.job import SftJob
from golf.engine.sft.plan import identity
from golf.engine.stopping import how_to_resume, stop_signals
from golf.run.folder import RunFolder
from golf.run.manifest import Identity

logger = logging.getLogger(__name__)
_DTYPES = {"cpu": "float32", "gpu": "bfloat16"}


def train(job: SftJob) -> Path:
    """Trains, and returns a model folder that Transformers loads."""
    config = job.config
    if config.hardware == "gpu" and (gpus := local_gpus()) < config.trainer.n_gpus_per_node:
        raise UserError(
            f"the run needs {config.trainer.n_gpus_per_node} GPUs, and this machine shows {gpus}. "
            "Set trainer.n_gpus_per_node to fit, or use hardware=cpu."
        )
    folder = RunFolder(config.trainer.default_local_dir)
    with folder.locked():
        step = folder.last_whole_step() if config.trainer.resume_mode == "auto" else 0
        if step:
            folder.check_same_run(Identity(identity(job)))
        if step >= job.total_steps:
            logger.info("this run has already reached step %d. Raise trainer.total_training_steps to go on.", step)
        else:
            folder.start(step, Identity(identity(job)))
            folder.config.write(cast(dict, OmegaConf.to_container(config, resolve=True)))
            logger.info("%s; the full log is %s", f"resuming at step {step}" if step else "starting", folder.log)
            _run(job, folder, step)

        from golf.run.merging import write_model

        # `golf train` files its runs under the name of the model's folder.
        model = folder.path / f"{Path(config.model.path).name}-sft"
        logger.info("writing the model")
        if is_in_the_way(model, folder.path):
            set_aside(model, "holds files that this GOLF did not merge")
        with new_folder(model, folder.path) as partial:
            write_model(folder.find_checkpoint("latest") / "actor", partial, _DTYPES[config.hardware])
        return model


def _run(job: SftJob, folder: RunFolder, steps_done: int) -> None:
    console = Console(sys.stderr, sys.stderr)  # standard output is for the model's path
    with tempfile.TemporaryDirectory(prefix="golf-") as name, stop_signals(console) as stop:
        private = Path(name)
        (private / rank.JOB_FILE).write_bytes(pickle.dumps(job))
        with _torchrun(job, private, folder.log) as process, console.progress(steps_done, job.total_steps):
            for lines in _new_lines(folder.path / "metrics.jsonl", process):
                if stop.requested():
                    (private / rank.STOP_FILE).touch()
                for metrics in map(json.loads, lines):
                    if metrics["step"] > steps_done:
                        console.step(metrics["step"], job.total_steps, metrics)
        if process.returncode:
            failure = private / rank.FAILURE_FILE
            cause = failure.read_text(encoding="utf-8") if failure.exists() else "a killed rank; did memory run out?"
            raise RunFailed(f"the run failed with {cause}\nSee {folder.log}.")
        if stop.requested() and (saved := max(folder.saved_steps(), default=0)) < job.total_steps:
            resume_mode = job.config.trainer.resume_mode
            console.note(f"stopped. {how_to_resume(saved, resume_mode) if saved else 'No step was taken.'}")
            stop.end_process()


@contextmanager
def _torchrun(job: SftJob, private: Path, log: Path) -> Iterator[subprocess.Popen]:
    """Starts the ranks. They listen on loopback alone, and end when their standard input closes."""
    environment = {
        **loopback_environment(),
        "TENSORBOARD_DIR": str(log.parent / "tensorboard"),
        **os.environ,
        **worker_environment(job.config),
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={job.config.trainer.n_gpus_per_node}"]
    command += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={private / 'torchrun'}"]
    command += ["--local-addr=127.0.0.1", f"--log-dir={private}", "--signals-to-handle=SIGQUIT"]
    command += ["--module", rank.__name__, str(private)]
    # A signal can reach every process of the job. Only this one acts on it, so that the ranks live to save their step.
    command = ["sh", "-c", 'trap "" INT TERM HUP; exec "$@"', "sh", *command]
    with (
        log.open("a") as output,
        subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=output, stderr=output) as process,
    ):
        yield process


def _new_lines(path: Path, process: subprocess.Popen) -> Iterator[list[str]]:
    """Yields the lines added to the file, if any, ten times a second until the process ends."""
    with path.open() as file:
        unread = ""
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.1)
            *lines, unread = (unread + file.read()).split("\n")
            yield lines
