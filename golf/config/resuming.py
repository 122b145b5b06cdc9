"""What a resumed run takes from the config in its folder, so that newer defaults do not change it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from golf.core.errors import UserError
from golf.core.settings import escaped, select
from golf.run.folder import RunFolder

_KEPT = (
    *("actor_rollout_ref.actor.optim.lr", "actor_rollout_ref.actor.optim.lr_scheduler_type"),
    *("method.request", "method.neutral_weight", "tasks.math.critique", "tasks.math.last_number"),
)


def _earlier_folder(trainer: DictConfig) -> RunFolder:
    named = trainer.resume_mode == "resume_path" and trainer.resume_from_path
    return RunFolder(Path(str(named)).expanduser().parent if named else trainer.default_local_dir)


def earlier_config(trainer: DictConfig) -> dict[str, Any]:
    """Returns the stored config of the run that this one continues. It is empty if the run starts afresh."""
    folder = _earlier_folder(trainer)
    if trainer.resume_mode == "disable" or not any(folder.path.glob("global_step_*[0-9]")):
        return {}
    try:
        stored = folder.config.read()
    except UserError:
        stored = {}
    # Checkpoints with no readable config are still somebody's run.
    return stored if isinstance(stored.get("trainer"), dict) else {"trainer": {}}


def keep_earlier_defaults(config: DictConfig, given: Mapping[str, Any]) -> None:
    """A run keeps the rate and feedback that it had by default, and as many checkpoints as it kept."""
    if not (earlier := earlier_config(config.trainer)):
        return
    # To leave out a key that was given before is a change, which the run's manifest then names.
    chosen = {*given, *_earlier_folder(config.trainer).manifest.read().get("user_keys", ())}
    for key in _KEPT:
        if key not in chosen and None not in (stored := select(earlier, key), OmegaConf.select(config, key)):
            OmegaConf.update(config, key, escaped(stored))
    if "trainer.max_actor_ckpt_to_keep" not in given:
        kept = earlier["trainer"].get("max_actor_ckpt_to_keep")
        config.trainer.max_actor_ckpt_to_keep = kept and max(kept, config.trainer.max_actor_ckpt_to_keep or 0)
    if config.hardware == "gpu" and "trainer.check_memory" not in given:
        config.trainer.check_memory = earlier["trainer"].get("check_memory", False)
