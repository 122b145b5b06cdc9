"""Settings of runs that learn from a log, or ask a refiner."""

from collections.abc import Collection, Sequence

from omegaconf import DictConfig

from golf.config.methods import ALGORITHMS
from golf.core.errors import UserError
from golf.core.settings import Override
from golf.logs.hindsight import Hindsight
from golf.method.algorithm import Algorithm
from golf.method.refinement import Refining
from golf.method.repair import Repairing
from golf.tasks.settings import TaskSettings

_GRADER_KEYS = (
    *("tasks.feedback.grader", "tasks.custom.function", "tasks.judge.model", "tasks.judge.local_model"),
    *("custom_reward_function.path", "reward.custom_reward_function.path"),
)


def with_method_of_log(overrides: Sequence[Override]) -> Sequence[Override]:
    """A log with no grader has a default method of its own."""
    given = {one.key: one.value for one in overrides}
    if given.get("task") == "feedback" and not any(map(given.get, (*_GRADER_KEYS, "method", "method.algorithm"))):
        return [Override("method", "hindsight"), *overrides]
    return overrides


def check_feedback(config: DictConfig, algorithm: Algorithm, tasks: TaskSettings, keys: Collection[str]) -> list[str]:
    """Returns the keys that will have no effect."""
    needs_grader = type(algorithm) in ALGORITHMS.values() and not isinstance(algorithm, Hindsight)
    if config.task == "feedback" and needs_grader and not tasks.grader_of_log:
        raise UserError(
            f"method={algorithm.name} needs a grader, and task=feedback has none. Leave `method` out, or name one "
            "with tasks.custom.function=path.py:function, tasks.judge.model or tasks.feedback.grader."
        )
    if not config.refiner.model:
        return [key for key in keys if key.startswith("refiner.") or key == "method.refiner_first"]
    asks = isinstance(algorithm, Hindsight) or (isinstance(algorithm, Refining | Repairing) and algorithm.injects)
    if type(algorithm) in ALGORITHMS.values() and not asks:
        raise UserError(f"method={algorithm.name} injects no refinement, so it cannot use refiner.model.")
    if config.task == "env":
        raise UserError("refiner.model writes single answers, and cannot play an environment's episodes.")
    return []
