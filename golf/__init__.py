"""GOLF: reinforcement learning from written feedback.

The public surface is the command line with its config keys, the names below, and those in `golf.envs`, `golf.parsers`,
`golf.prompts`, `golf.rubrics` and `golf.tools`. Each name is imported when it is first used.
"""

import importlib

TYPE_CHECKING = False  # as typing's, which takes longer to import than this whole file
if TYPE_CHECKING:
    from golf import envs, parsers, prompts, rubrics, tools
    from golf.compute.losses import LossInputs, register_loss
    from golf.core.errors import UserError
    from golf.core.types import NoVerdict, Problem, Sample, Sampler, Sampling, Verdict
    from golf.envs import (
        CodeEnv,
        DoubleCheckEnv,
        Environment,
        MathEnv,
        MultiStepEnv,
        ReasoningGymEnv,
        SimpleEnv,
        TextArenaEnv,
        ToolEnv,
    )
    from golf.envs.data import extract_boxed_answer, extract_hash_answer, preprocess_dataset
    from golf.envs.single_turn import SingleTurnEnv
    from golf.integrations.api.commands import evaluate, merge, train
    from golf.integrations.api.config import GRPOConfig, get_default_grpo_config
    from golf.integrations.api.display import print_prompt_completions_sample, setup_logging
    from golf.integrations.api.models import get_model, get_model_and_tokenizer, get_tokenizer
    from golf.integrations.api.trainer import GRPOEnvTrainer
    from golf.method.algorithm import Algorithm
    from golf.method.algorithms import Golf, Grpo
    from golf.method.injection import Injecting
    from golf.method.records import Group, Row
    from golf.method.refinement import Refining
    from golf.method.repair import Repairing
    from golf.method.rollouts import Rollouts
    from golf.method.targets import imitation
    from golf.parsers import XMLParser
    from golf.rubrics import CodeRubric, JudgeRubric, MathRubric, Reward, Rubric, ToolRubric
    from golf.tasks.base import Task

__all__ = [
    "Algorithm",
    "CodeEnv",
    "CodeRubric",
    "DoubleCheckEnv",
    "Environment",
    "GRPOConfig",
    "GRPOEnvTrainer",
    "Golf",
    "Group",
    "Grpo",
    "Injecting",
    "JudgeRubric",
    "LossInputs",
    "MathEnv",
    "MathRubric",
    "MultiStepEnv",
    "NoVerdict",
    "Problem",
    "ReasoningGymEnv",
    "Refining",
    "Repairing",
    "Reward",
    "Rollouts",
    "Row",
    "Rubric",
    "Sample",
    "Sampler",
    "Sampling",
    "SimpleEnv",
    "SingleTurnEnv",
    "Task",
    "TextArenaEnv",
    "ToolEnv",
    "ToolRubric",
    "UserError",
    "Verdict",
    "XMLParser",
    "envs",
    "evaluate",
    "extract_boxed_answer",
    "extract_hash_answer",
    "get_default_grpo_config",
    "get_model",
    "get_model_and_tokenizer",
    "get_tokenizer",
    "imitation",
    "merge",
    "parsers",
    "preprocess_dataset",
    "print_prompt_completions_sample",
    "prompts",
    "register_loss",
    "rubrics",
    "setup_logging",
    "tools",
    "train",
]

_SUBMODULES = ("envs", "parsers", "prompts", "rubrics", "tools")
_HOMES = (  # the lightest first
    *("core.errors", "core.types", "compute.losses", "tasks.base", "method.algorithms.golf", "method.algorithms"),
    "method.targets",
    *("parsers", "rubrics", "envs", "envs.data", "envs.single_turn"),
    *(f"integrations.api.{name}" for name in ("config", "display", "models", "trainer", "commands")),
)


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return importlib.import_module(f"golf.{name}")
    for home in _HOMES if name in __all__ else ():  # none of them imports torch
        if name in (names := vars(importlib.import_module(f"golf.{home}"))):
            return names[name]
    raise AttributeError(f"module 'golf' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
