"""What a resumed run takes from the config in its folder, so that newer defaults do not change it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from golf.core.errors import UserError
from golf.core.settings import escaped, read_yaml, select

_KEPT = (
    *("actor_rollout_ref.actor.optim.lr", "actor_rollout_ref.actor.optim.lr_scheduler_type"),
    *("method.request", "tasks.math.critique"),
)


def earlier_config(trainer: DictConfig) -> dict[str, Any]:
    """Returns the stored config of the run that this one continues. It is empty if the run starts afresh."""
    named = trainer.resume_mode == "resume_path" and trainer.resume_from_path
    folder = Path(str(named)).expanduser().parent if named else Path(trainer.default_local_dir)
    if trainer.resume_mode == "disable" or not any(folder.glob("global_step_*[0-9]")):
        return {}
    try:
        stored = read_yaml(folder / "config.yaml")
    except UserError:
        stored = None
    # Checkpoints with no readable config are still somebody's run.
    return stored if isinstance(stored, dict) and isinstance(stored.get("trainer"), dict) else {"trainer": {}}


def keep_earlier_defaults(config: DictConfig, given: Mapping[str, Any], earlier: Mapping[str, Any]) -> None:
    """A run keeps its rate and its feedback. On GPUs it also keeps every checkpoint, or goes unchecked, if it did."""
    for key in _KEPT:
        if key not in given and None not in (stored := select(earlier, key), OmegaConf.select(config, key)):
            OmegaConf.update(config, key, escaped(stored))
    if not earlier or config.hardware != "gpu":
        return
    if "trainer.max_actor_ckpt_to_keep" not in given and not earlier["trainer"].get("max_actor_ckpt_to_keep"):
        config.trainer.max_actor_ckpt_to_keep = None
    if "trainer.check_memory" not in given:
        config.trainer.check_memory = earlier["trainer"].get("check_memory", False)
