"""What users can set under `tasks.reference`."""

import math
from dataclasses import dataclass, field
from typing import ClassVar

from golf.core.errors import UserError
from golf.core.validation import Validator
from golf.sampling.settings import RequestSettings

REWARDS = ("bleu", "rouge", "bleu_rouge_f1", "bertscore", "rm", "bleu_rm", "format")
#: The smoothing and the brevity rule of each variant of BLEU.
VARIANTS = {"bleuberi": ("every-order", "shortest"), "sacrebleu": ("add-k", "closest")}
SMOOTHINGS = ("every-order", "add-k", "exp", "floor", "none")
BREVITY_RULES = ("shortest", "closest", "none")
TOKENIZERS = ("13a", "intl", "zh", "char", "none")
MAX_ORDER = 16


@dataclass
class BleuSettings:
    variant: str = "bleuberi"
    order: int = 4
    tokenizer: str = "13a"
    #: Unset, these two follow the variant.
    smoothing: str | None = None
    brevity: str | None = None
    #: Keeps the published scores where they tell nothing: with no word in common, and in scripts without spaces.
    as_published: bool = False

    def __post_init__(self) -> None:
        check = Validator(self, "tasks.reference.bleu")
        check.one_of("variant", VARIANTS)
        check.one_of("tokenizer", TOKENIZERS)
        if self.smoothing is not None:
            check.one_of("smoothing", SMOOTHINGS)
        if self.brevity is not None:
            check.one_of("brevity", BREVITY_RULES)
        check.require("order", 1 <= self.order <= MAX_ORDER, f"from 1 to {MAX_ORDER}")


@dataclass
class BertScoreSettings:
    model: str = "distilbert/distilbert-base-uncased"
    layer: int = 5
    device: str = "cpu"

    def __post_init__(self) -> None:
        Validator(self, "tasks.reference.bertscore").require("layer", self.layer >= 0, "0 or more")


@dataclass
class RewardModelSettings:
    #: A sequence classifier with one output and a chat template.
    model: str = "Skywork/Skywork-Reward-Llama-3.1-8B-v0.2"
    device: str = "cpu"


@dataclass
class CollectSettings(RequestSettings):
    section: ClassVar[str] = "tasks.reference.collect"

    #: Asks the endpoint for each of `ref_models` that a row lacks.
    enable: bool = False
    max_tokens: int = 2048
    concurrency: int = 32
    cache_dir: str = "~/.cache/golf/replies"

    def __post_init__(self) -> None:
        super().__post_init__()
        check = Validator(self, self.section)
        check.require("max_tokens", self.max_tokens > 0, "above 0")
        check.require("cache_dir", bool(self.cache_dir), "a folder")


@dataclass
class ReferenceSettings:
    #: The score is their sum, weighted by `weights` if that is set.
    rewards: list[str] = field(default_factory=lambda: ["bleu"])
    weights: list[float] = field(default_factory=list)
    #: Whose answers are the references; `gold` is the row's own. Empty takes all that a row has.
    ref_models: list[str] = field(default_factory=list)
    #: The ROUGE-L at which an answer passes. BLEU cannot serve: its smoothing lifts short answers.
    pass_mark: float = 0.9
    #: The system prompt that goes with the format reward. Empty adds none.
    format_instruction: str = "Think inside <think></think> tags, then give your answer inside <answer></answer> tags."
    bleu: BleuSettings = field(default_factory=BleuSettings)
    bertscore: BertScoreSettings = field(default_factory=BertScoreSettings)
    rm: RewardModelSettings = field(default_factory=RewardModelSettings)
    collect: CollectSettings = field(default_factory=CollectSettings)

    def __post_init__(self) -> None:
        check = Validator(self, "tasks.reference")
        check.require("rewards", all(reward in REWARDS for reward in self.rewards), f"chosen from {', '.join(REWARDS)}")
        distinct = 0 < len(self.rewards) == len(set(self.rewards))
        check.require("rewards", distinct, "a list of different rewards, such as [bleu,format]")
        if self.weights:
            usable = all(isinstance(weight, int | float) and 0 < weight < math.inf for weight in self.weights)
            one_each = len(self.weights) == len(self.rewards)
            check.require("weights", usable and one_each, f"one number above 0 for each of {self.rewards}")
        named = all(isinstance(name, str) and name.strip() for name in self.ref_models)
        check.require("ref_models", named, "a list of names")
        check.require("pass_mark", 0 < self.pass_mark <= 1, "above 0 and at most 1")
        if self.collect.enable and not set(self.ref_models) - {"gold"}:
            raise UserError("There is no model to collect references from. Name one in tasks.reference.ref_models.")
