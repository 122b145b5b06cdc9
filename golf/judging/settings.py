"""Settings of the judge, under `tasks.judge`."""

from dataclasses import dataclass
from typing import ClassVar

from golf.core.errors import UserError
from golf.core.validation import Validator
from golf.sampling.settings import RequestSettings


@dataclass
class JudgeSettings(RequestSettings):
    """Chooses the judge. Its address and key are OPENAI_BASE_URL and OPENAI_API_KEY."""

    section: ClassVar[str] = "tasks.judge"

    #: A model on the endpoint. Unset, it is the only model that the endpoint lists.
    model: str | None = None
    #: A model to load in the grading process, in place of an endpoint.
    local_model: str | None = None
    #: Adds the judge's critique to the failed answers of every other task.
    add_critique: bool = False
    #: Of one reply, with its reasoning. Unset, it grows for a judge that needs more.
    max_tokens: int | None = None
    timeout: float = 300.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.model and self.local_model:
            raise UserError("tasks.judge.model and tasks.judge.local_model are both set; set one of them to null.")
        Validator(self, self.section).require("max_tokens", self.max_tokens is None or self.max_tokens > 0, "above 0")
