"""Keeps a resumed run in the Weights & Biases run that it began in, without importing wandb."""

import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from golf.core.durable import replace_text
from golf.run.folder import RunFolder


def wandb_is_asked_for() -> bool:
    """A key that `wandb login` saved is no request to upload this run. scripts/launch.sh agrees."""
    return bool(os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_MODE"))


@contextmanager
def same_wandb_run(folder: RunFolder, loggers: Collection[str]) -> Iterator[None]:
    """Makes a `wandb.init` inside it continue the folder's run, if the folder has a checkpoint to resume from.

    verl passes wandb no id, so it goes through the environment. The user's own WANDB_RUN_ID and WANDB_RESUME go first.
    """
    added: dict[str, str] = {}
    if "wandb" in loggers:
        file = folder.path / "wandb_run_id"
        earlier = file.read_text().strip() if folder.saved_steps() and file.exists() else ""
        run_id = os.environ.get("WANDB_RUN_ID") or earlier or secrets.token_hex(6)
        replace_text(file, f"{run_id}\n")
        wanted = {"WANDB_RUN_ID": run_id} | ({"WANDB_RESUME": "allow"} if earlier else {})
        added = {name: value for name, value in wanted.items() if not os.environ.get(name)}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
