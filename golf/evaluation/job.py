"""The evaluation of one model: its options, its graders, and the identity under which its answers are saved."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from golf.config.hardware import local_gpus
from golf.core import VERSION
from golf.core.errors import UserError
from golf.core.privacy import without_secrets
from golf.core.types import Message, Problem
from golf.core.user_code import pickle_by_value
from golf.evaluation.benchmarks import Dataset
from golf.evaluation.groups import GroupRunner
from golf.evaluation.overrides import Overrides
from golf.evaluation.sources import ModelSource
from golf.judging.settings import JudgeSettings
from golf.run import fingerprints
from golf.sampling.connection import Address
from golf.sampling.retrying import PATIENCE
from golf.sampling.settings import USUAL_TOKENS
from golf.tasks.rows import check_prompt_length
from golf.tasks.settings import SPEED_SETTINGS
from golf.tasks.task_set import TaskSet


@dataclass(frozen=True)
class EvalOptions:
    """What the user asked for. None leaves a setting to the model's run, or else to our default."""

    n: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    max_tokens: int | None = None
    max_prompt_tokens: int | None = None
    thinking: bool | None = None
    system: str | None = None
    template: str | None = None
    seed: int = 0
    refine: bool = False
    reuse: bool = False  # take saved answers and grades even where it cannot be known that they still hold
    trust_code: bool = False  # run the code that a run's config names
    probe: bool = False  # sample as training does, and give all-fail groups a plain second try too
    hardware: str | None = None
    tensor_parallel: int = 1
    concurrency: int = 64
    timeout: float = 1800.0  # An answer of thousands of tokens takes far longer than a judge's verdict.
    patience: float = PATIENCE
    omit: Sequence[str] = ()
    tokenizer: str | None = None
    output_dir: Path = Path("outputs/eval")
    overrides: Overrides = field(default_factory=Overrides)

    @property
    def uses_gpus(self) -> bool:
        if self.hardware == "gpu" and not local_gpus():
            raise UserError("This machine shows no GPU. Use --hardware cpu, or serve the model and name its endpoint.")
        return self.hardware != "cpu" and local_gpus() > 0


@dataclass(frozen=True)
class EvalJob:
    """One model to evaluate, with every default filled in."""

    source: ModelSource
    options: EvalOptions
    groups: GroupRunner
    tasks: TaskSet

    @property
    def estimates_tokens(self) -> bool:
        return self.source.kind == "endpoint" and not self.options.tokenizer

    def problems(self, dataset: Dataset) -> list[Problem]:
        problems = [self.tasks.problem(row) for row in dataset.rows]
        for problem in problems:
            check_prompt_length(problem)
        return [replace(problem, messages=self.with_system_prompt(problem.messages)) for problem in problems]

    def with_system_prompt(self, messages: Sequence[Message]) -> Sequence[Message]:
        """Applies --system."""
        if (text := self.options.system) is None:
            return messages
        system = [{"role": "system", "content": text}] if text else []
        conversation = [*system, *(turn for turn in messages if turn["role"] != "system")]
        if tools := messages[0].get("tools"):  # an environment keeps them there
            conversation[0] = {**conversation[0], "tools": tools}
        return conversation

    def settings(self) -> dict[str, Any]:
        """Returns the sampling settings, as a summary states them."""
        return {
            "n": self.groups.n,
            **{key: value for key, value in asdict(self.groups.sampling).items() if key != "stop"},
            "thinking": self.options.thinking,
            "system": self.options.system,
            "refine": self.groups.refinement is not None,
            **dict.fromkeys(self.options.omit if self.source.kind == "endpoint" else ()),  # the server's own
        }

    def model_identity(self, name: str) -> dict[str, Any]:
        source, options = self.source, self.options
        if source.kind == "endpoint":
            address = Address.from_environment().url.strip().rstrip("/")  # hashed, as it can hold a password
            omitted = {"omit": sorted(options.omit)} if options.omit else {}
            return {"name": name, "address": _digest(address.encode()), "tokenizer": options.tokenizer, **omitted}
        return {
            "path": source.path,
            "files": None if source.kind == "hub" else source.stamp(),
            "on_gpus": options.uses_gpus,
            "template": options.template or source.chat_template,
            "template_kwargs": source.template_kwargs(options.thinking),
        }

    def identity(self, model_name: str, dataset: Dataset) -> dict[str, Any]:
        """Returns all that decides the answers and their grades. Saved answers are reused only if it is equal."""
        options, graders = self.options, asdict(self.options.overrides.task_settings())
        _restate_as_format_1(graders)
        identity = {
            "model": self.model_identity(model_name),
            "data": dataset.digest,
            "settings": self.settings(),
            **self.groups.identity(),
            "task": options.overrides.task or "math",
            "tasks": {name: {key: part[key] for key in part.keys() - SPEED_SETTINGS} for name, part in graders.items()},
            "code": {str(file): _digest(file.read_bytes()) for file in fingerprints.code_files(graders)},
            **({"environments": _digest(pickle_by_value(built))} if (built := options.overrides.environments) else {}),
        }
        return without_secrets(identity)

    @property
    def grades_again(self) -> bool:
        """Whether saved answers can be graded anew. A second round, or an episode, was built on the grades it got."""
        return not (self.groups.refinement or self.tasks.has_environments)

    def weights_stamp(self) -> str | None:
        """What a model's name leaves open: nothing for local files, and everything for an endpoint."""
        if self.source.kind == "endpoint":
            return None
        return fingerprints.of_model(self.source.path) if self.source.kind == "hub" else ""

    def stamp(self) -> str | None:
        """What decides the saved records beyond their identity, or None if that cannot be known."""
        if (weights := self.weights_stamp()) is None or self.grades_again:
            return weights
        if ".py" in str(self.options.overrides.method.get("algorithm")):
            return None
        settings = self.options.overrides.task_settings()
        is_served = any(name.startswith(("openenv:", "mcp:")) for name in settings.env.use)
        if is_served or ("judge" in self.tasks.sections_used() and not settings.judge.local_model):
            return None
        code = fingerprints.with_helpers(fingerprints.code_files(asdict(settings)))
        return fingerprints.of_values([weights, fingerprints.of_code(code), VERSION])


def _restate_as_format_1(graders: dict[str, Any]) -> None:
    """Takes out what later settings and defaults would change in an identity, so that saved answers are found."""
    if grader := graders.pop("feedback")["grader"]:
        graders["feedback"] = {"grader": grader}
    for name in ("weights", "prompt_template", "system_prompt", "tokenizer"):
        if not graders["custom"][name]:
            del graders["custom"][name]
    for section, name in [(graders["math"], "last_number"), (graders["reference"]["bleu"], "as_published")]:
        if not section[name]:
            del section[name]
    judge = graders["judge"]
    for section in (judge, graders["reference"]["collect"]):
        del section["patience"]
        for name in ("omit", "reasoning_effort", "chat_template_kwargs"):
            if not section[name]:
                del section[name]
    del graders["reference"]["collect"]["reuse"]
    judge["max_tokens"] = judge["max_tokens"] or USUAL_TOKENS
    if judge["timeout"] == JudgeSettings.timeout:
        judge["timeout"] = 120.0


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
