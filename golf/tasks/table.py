"""The table of tasks. A new built-in task is one entry here, plus the files that `TaskEntry` lists."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from golf.tasks.chat.settings import ChatSettings
from golf.tasks.code.settings import CodeSettings
from golf.tasks.custom.settings import CustomSettings
from golf.tasks.instructions.settings import InstructionsSettings
from golf.tasks.log_settings import FeedbackSettings
from golf.tasks.math.settings import MathSettings
from golf.tasks.reference.settings import ReferenceSettings


@dataclass(frozen=True)
class TaskEntry:
    """Describes a task without importing it.

    Its code is `tasks/<package>/task.py`, with `prepare.py` if it `prepares` data. It may have defaults for
    training, as `<name>.yaml` in `config/task`, `config/starter` and `config/recipe`.
    """

    name: str  # what follows `task=`
    package: str  # also its section under `tasks.` in the config, and its problems' `task`
    builder: str  # the class or function in its task.py, which is called with its settings
    settings: type
    data_sources: str = ""  # the values of `data_source` that it grades, in lower case, between spaces
    prepares: str = ""  # what `golf data <name>` writes
    also_takes: Callable[[Any], Any] | None = None  # picks a second argument for the builder from the run's Services
    home: str = ""  # the package of its code, if that is not under golf.tasks

    @property
    def starter(self) -> str:
        """The name of its generated data, which `/train` or `/val` follows."""
        return f"starter:{self.package}"

    def module(self, name: str) -> ModuleType:
        return importlib.import_module(f"{self.home or f'golf.tasks.{self.package}'}.{name}")


_BUILT_IN = (
    TaskEntry(
        "math",
        "math",
        "MathTask",
        MathSettings,
        data_sources="""
            math gsm8k math500 math-500 aime aime24 aime25 aime2024 aime2025 amc amc23 minerva olympiad_bench
            olympiadbench openr1-math-46k amc_aime aops_forum cn_contest number_theory olympiads olympiads_ref
            inequalities math_dapo math_dapo_reasoning numina_aops_forum numina_synthetic_math numina_amc_aime
            numina_synthetic_amc numina_cn_k12 numina_olympiads openai/gsm8k lighteval/math
            digitallearninggmbh/math-lighteval huggingfaceh4/math-500 huggingfaceh4/aime_2024
        """,
        prepares="OpenR1 math problems, and a test set of five benchmarks",
    ),
    TaskEntry(
        "if",
        "instructions",
        "InstructionsTask",
        InstructionsSettings,
        data_sources="if ifeval ifbench google/ifeval allenai/ifbench_test",
        prepares="prompts with verifiable constraints, with IFEval and IFBench for validation",
    ),
    TaskEntry(
        "code",
        "code",
        "CodeTask",
        CodeSettings,
        data_sources="code livecodebench humaneval humanevalplus mbpp mbppplus apps taco codecontests codeforces",
        prepares="LiveCodeBench problems with their tests",
    ),
    TaskEntry(
        "wildchat",
        "chat",
        "ChatTask",
        ChatSettings,
        data_sources="wildchat wildchat-if chat",
        prepares="WildChat prompts for a judge",
        also_takes=lambda services: services.judge,
    ),
    TaskEntry(
        "bleu",
        "reference",
        "ReferenceTask",
        ReferenceSettings,
        data_sources="bleu bleuberi",
        prepares="Tulu 3 prompts with reference answers, chosen by difficulty as in BLEUBERI",
    ),
)

BUILT_IN_TASKS = {entry.name: entry for entry in _BUILT_IN}
#: What `task=path.py:name` selects.
_CUSTOM = TaskEntry("custom", "custom", "custom_task", CustomSettings, also_takes=lambda services: services)
#: It has no grader or data of its own, and takes every row.
_FEEDBACK = TaskEntry("feedback", "feedback", "FeedbackTask", FeedbackSettings, home="golf.logs")
TASKS = BUILT_IN_TASKS | {"custom": _CUSTOM, "feedback": _FEEDBACK}
#: For the command line's help.
TASK_CHOICES = "|".join([*BUILT_IN_TASKS, "path.py:name"])
