"""Every place beyond the run's folder that its prompts, answers or figures will reach."""

import os
from typing import TYPE_CHECKING

from golf.config.hardware import cluster_address
from golf.core.privacy import hide_secrets
from golf.sampling.connection import Address, public_name

if TYPE_CHECKING:
    from golf.plan.plan import Plan

_LOCAL_LOGGERS = ("console", "tensorboard")


def destinations(plan: "Plan") -> str:
    config, tasks, refiner = plan.run.config, plan.run.tasks, plan.run.refiner
    trainer, places = config.trainer, []
    logged = "the config and metrics" + ", and validation answers" * bool(trainer.log_val_generations)
    places += [f"{name}: {logged}" for name in trainer.logger if name not in _LOCAL_LOGGERS]
    endpoint = Address.from_environment().url
    callers = {
        "the judge": ("judge" in plan.tasks.sections_used() and not tasks.judge.local_model, tasks.judge, endpoint),
        "reference models": (tasks.reference.collect.enable, tasks.reference.collect, endpoint),
        "the refiner": (refiner.model, refiner, os.environ.get("REFINER_BASE_URL") or endpoint),
    }
    for name, (is_called, settings, url) in callers.items():
        if is_called:
            kept = f"; replies are kept in {settings.cache_dir}" if settings.cache_dir else ""
            places.append(f"{name} at {public_name(url)}: prompts and answers{kept}")
    places += [f"{name}: the model's actions" for name in tasks.env.use if name.startswith(("openenv:", "mcp:"))]
    places += ["a web search engine: the model's queries"] * ("web" in plan.tasks.sections_used())
    copies = {
        "rollout_data_dir": "attempts",
        "validation_data_dir": "validation answers",
        "default_hdfs_dir": "checkpoints",
    }
    places += [f"{trainer[key]}: {what}" for key, what in copies.items() if trainer[key]]
    places += [f"the Ray cluster at {address}: everything" for address in [cluster_address(config)] if address]
    return hide_secrets("\n".join(places)) or "nowhere"
