"""What a user can set under `tasks.math`."""

from dataclasses import dataclass

from golf.core.validation import Validator


@dataclass
class MathSettings:
    #: What a wrong attempt is told: only that it is wrong, the right answer too, or the row's hint.
    critique: str = "answer"
    require_box: bool = False
    #: Takes the last number of a response that marks no answer.
    last_number: bool = False
    #: Appended to the question of a plain row. Rows in verl's layout are left as they are.
    instruction: str = "Put your final answer in \\boxed{}."
    #: Processor time, not wall time, for one symbolic comparison.
    cpu_seconds: float = 5.0
    memory_mb: int = 1024
    workers: int = 2

    def __post_init__(self) -> None:
        check = Validator(self, "tasks.math")
        check.one_of("critique", ("simple", "answer", "hint"))
        check.require("last_number", not (self.last_number and self.require_box), "false while require_box is true")
        check.require("cpu_seconds", 0 < self.cpu_seconds <= 3600, "above 0 and at most 3600")
        check.require("memory_mb", self.memory_mb >= 256, "at least 256, which SymPy needs")
        check.require("workers", self.workers >= 1, "1 or more")
