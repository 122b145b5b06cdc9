"""The settings that every user of an endpoint has."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from golf.core.validation import Validator
from golf.sampling.retrying import PATIENCE

OPTIONAL_PARAMETERS = ("max_tokens", "temperature", "top_p", "top_k", "seed")
#: With `max_tokens` unset, a reply has the first of these, and the second if that cuts it off. The second alone would
#: be refused by servers with a short context.
USUAL_TOKENS, REASONING_TOKENS = 2048, 16384


@dataclass
class RequestSettings:
    """How requests are sent. These are saved with a run, so the address and key are in the environment."""

    section: ClassVar[str]  # where the user sets them

    temperature: float = 0.0
    #: Parameters that are not sent, for a model that refuses them.
    omit: list[str] = field(default_factory=list)
    #: Requests in flight, for each model and grading process.
    concurrency: int = 64
    #: Seconds for one try of one request.
    timeout: float = 120.0
    #: Further tries after a fault. With 0, a busy endpoint is not waited for either.
    retries: int = 4
    #: Seconds for which a request waits for an endpoint that says it is busy.
    patience: float = PATIENCE
    #: Where replies are kept. Null keeps none.
    cache_dir: str | None = "~/.cache/golf/replies"
    #: Takes replies that earlier commands kept. Only you can know that the name still stands for the same model.
    reuse: bool = False
    #: Sent as they are, for a model that reasons.
    reasoning_effort: str | None = None
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check = Validator(self, self.section)
        for name in ("concurrency", "timeout"):
            check.require(name, getattr(self, name) > 0, "above 0")
        for name in ("temperature", "retries", "patience"):
            check.require(name, getattr(self, name) >= 0, "0 or more")
        check.require("omit", set(self.omit) <= set(OPTIONAL_PARAMETERS), f"from {', '.join(OPTIONAL_PARAMETERS)}")
