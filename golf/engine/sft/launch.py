"""Runs a job under torchrun, shows its progress, and writes the trained model."""

import json
import logging
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast

from omegaconf import OmegaConf

from golf.config.hardware import local_gpus
from golf.console import Console
from golf.engine.environment import loopback_environment, worker_environment
from golf.engine.sft import rank
from golf.engine.sft.job import Job
from golf.engine.sft.plan import identity
from golf.errors import RunFailed, UserError
from golf.run_folder import RunFolder

logger = logging.getLogger(__name__)
_DTYPES = {"cpu": "float32", "gpu": "bfloat16"}


def train(job: Job) -> Path:
    """Returns a folder that Transformers loads."""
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
            folder.check_same_run(identity(job))
        if step >= job.total_steps:
            logger.info("this run has already reached step %d. Raise trainer.total_training_steps to go on.", step)
        else:
            folder.start(step, identity(job))
            folder.write_config(cast(dict, OmegaConf.to_container(config, resolve=True)))
            logger.info("%s; the full log is %s", f"resuming at step {step}" if step else "starting", folder.log)
            _run(job, folder, step)

        from golf.merging import merge_checkpoint

        # `golf train` files its runs under the name of the model's folder.
        model = folder.path / f"{Path(config.model.path).name}-sft"
        logger.info("writing the model")
        merge_checkpoint(folder.find_checkpoint("latest") / "actor", model, _DTYPES[config.hardware])
        return model


class _Console(Console):
    def step(self, step: int, total: int, metrics: Mapping[str, float]) -> None:
        fields = [f"step {step:>{len(str(total))}}/{total}"]
        for name, key in [("loss", "train/loss"), ("grad", "train/grad_norm"), ("validation", "val/loss")]:
            if key in metrics:
                fields.append(f"{name} {'not finite' if metrics[key] is None else format(metrics[key], '.4g')}")
        if self._bar is not None:
            self._bar.update()
        self.note("  ".join(fields))


def _run(job: Job, folder: RunFolder, steps_done: int) -> None:
    console = _Console(sys.stdout, sys.stderr)
    with tempfile.TemporaryDirectory(prefix="golf-") as name:
        private = Path(name)
        (private / rank.JOB_FILE).write_bytes(pickle.dumps(job))
        with _torchrun(job, private, folder.log) as process, console.progress(steps_done, job.total_steps):
            for metrics in _lines_while_running(folder.path / "metrics.jsonl", process):
                if metrics["step"] > steps_done:
                    console.step(metrics["step"], job.total_steps, metrics)
        if process.returncode:
            failure = private / rank.FAILURE_FILE
            cause = failure.read_text(encoding="utf-8") if failure.exists() else "a killed rank; did memory run out?"
            raise RunFailed(f"the run failed with {cause}\nSee {folder.log}.")


@contextmanager
def _torchrun(job: Job, private: Path, log: Path) -> Iterator[subprocess.Popen]:
    """Nothing listens beyond loopback, and the ranks do not outlive an interrupted or terminated command."""
    environment = {
        **loopback_environment(),
        "TENSORBOARD_DIR": str(log.parent / "tensorboard"),
        **os.environ,
        **worker_environment(job.config),
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={job.config.trainer.n_gpus_per_node}"]
    command += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={private / 'torchrun'}"]
    command += ["--local-addr=127.0.0.1", f"--log-dir={private}", "--module", rank.__name__, str(private)]
    with log.open("a") as output:
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()
        signal.signal(signal.SIGTERM, handler)


def _lines_while_running(path: Path, process: subprocess.Popen) -> Iterator[dict]:
    with path.open() as file:
        unread = ""
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            *lines, unread = (unread + file.read()).split("\n")
            yield from map(json.loads, lines)
