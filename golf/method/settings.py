"""A method is plain settings. GRPO, GOLF and their neighbours are presets of them, in golf/config/method/."""

from dataclasses import dataclass

from golf.errors import UserError

_CHOICES = {
    "refine_when": ("any_failed", "injecting"),
    "layout": ("quoted", "dialogue"),
    "injection": ("adaptive", "hybrid", "always", "margin", "reserved"),
    "selection": ("random", "best", "likeliest"),
    "ratio": ("probability", "importance"),
    "shaping": ("saturating", "none", "logp", "square_root", "pow", "likelihood", "ppo"),
}


@dataclass
class Method:
    name: str = "golf"
    refine: bool = True
    refine_when: str = "any_failed"
    refine_below: float | None = None  # refinement pauses while this share of the latest attempts passes
    first_attempts: int | None = None  # a group's attempts in the first step; they double each step, up to n
    max_refinements: int | None = None  # n, if unset
    wave: int | None = None  # refinements are sampled this many at a time, until enough are usable
    train_refinements: bool = True

    layout: str = "quoted"  # of the attempts in the refinement prompt
    show_attempts: bool = True
    show_critiques: bool = True
    max_shown: int | None = None
    show_passed_attempts: bool = False
    request: str | None = None  # replaces the task's last paragraph of the refinement prompt

    targets: str | None = None  # the data's column of teachers' answers, which then are the scaffolds
    injection: str = "adaptive"
    success_threshold: float = 0.125
    hybrid_probability: float = 0.3
    margin: float = 0.05  # by which a refinement must beat the best attempt, under injection=margin
    scaffolds_per_group: int = 1
    selection: str = "random"

    scaffolds_in_baseline: bool = True  # false: attempts get the advantages that they would have had without one
    ratio: str = "probability"
    shaping: str = "saturating"
    shaping_constant: float = 0.1  # of `saturating`
    shaping_exponent: float = 0.5  # of `pow`
    scaffold_weight: float = 1.0
    sample_weight: float = 1.0

    def __post_init__(self) -> None:
        for key, choices in _CHOICES.items():
            if getattr(self, key) not in choices:
                raise UserError(f"method.{key}={getattr(self, key)} is not one of {', '.join(choices)}")
        for key in ("success_threshold", "hybrid_probability"):
            if not 0 <= getattr(self, key) <= 1:
                raise UserError(f"method.{key}={getattr(self, key)} must be between 0 and 1")
        if self.refine_below is not None and not 0 < self.refine_below <= 1:
            raise UserError(f"method.refine_below={self.refine_below} must be above 0 and at most 1, or null")
        if self.first_attempts is not None and self.first_attempts < 2:
            raise UserError("method.first_attempts must be 2 or more, since an advantage compares answers, or null")
        if self.scaffolds_per_group < 0:
            raise UserError("method.scaffolds_per_group must not be negative")
        for key in ("margin", "shaping_constant", "shaping_exponent"):
            if not getattr(self, key) > 0:
                raise UserError(f"method.{key} must be positive")
        for key in ("max_refinements", "wave", "max_shown"):
            if getattr(self, key) is not None and getattr(self, key) < 1:
                raise UserError(f"method.{key} must be 1 or more, or null")
        for contradicts, reason in self._contradictions():
            if contradicts:
                raise UserError(reason)

    def _contradictions(self) -> list[tuple[object, str]]:
        return [
            (
                self.targets and self.refine,
                "scaffolds come from refinements or from method.targets, not both. Set method.refine=false.",
            ),
            (
                self.targets and self.ratio == "importance",
                "method.ratio=importance needs the policy that wrote a scaffold, which is unknown for method.targets.",
            ),
            (
                self.injection == "reserved" and not self.targets,
                "method.injection=reserved keeps a slot for a teacher's answer, so it needs method.targets.",
            ),
            (
                self.refine and self.wave and self.train_refinements,
                "method.wave stops at the first usable refinement, which biases that group. "
                "Set method.train_refinements=false, or method.wave=null.",
            ),
            (
                self.refine and not (self.injects or self.train_refinements),
                "refinements would be neither injected nor trained. Use method=grpo.",
            ),
            (
                self.refine and not (self.show_attempts or self.show_critiques),
                "a refinement prompt needs method.show_attempts or method.show_critiques.",
            ),
            (
                self.refine and self.layout == "dialogue" and not self.show_attempts,
                "method.layout=dialogue replies to the attempts, so it needs method.show_attempts. Use `quoted`.",
            ),
        ]

    @property
    def injects(self) -> bool:
        return bool(self.refine or self.targets) and self.scaffolds_per_group > 0

    @property
    def reserved_slots(self) -> int:
        return self.scaffolds_per_group if self.injection == "reserved" else 0

    @property
    def trained_rounds(self) -> int:
        return 2 if self.refine and self.train_refinements else 1
