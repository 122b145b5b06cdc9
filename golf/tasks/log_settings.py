"""Settings of the feedback task, under `tasks.feedback`."""

from dataclasses import dataclass, field

from golf.core.validation import Validator

_FIELDS = ("id", "prompt", "response", "about", "notes", "name", "rating", "comment", "correction")


@dataclass
class FeedbackSettings:
    #: A built-in task that grades live attempts. `tasks.custom.function` or a judge's model also names a grader.
    grader: str | None = None
    #: The worst and the best rating. Unset, it is the narrowest usual scale that holds the log's.
    rating_scale: list[float] | None = None
    #: The tool whose export this is. Unset, each record's columns tell.
    format: str | None = None
    #: Dotted paths to what a record holds, on top of its format's.
    fields: dict[str, str] = field(default_factory=dict)
    #: Which rating counts, where a log has several. `+` joins the names of several that count.
    rating_name: str | None = None
    #: Without data.val_files, this many prompts are held out, or a tenth of them if that is fewer.
    held_out: int = 64

    def __post_init__(self) -> None:
        check, scale = Validator(self, "tasks.feedback"), self.rating_scale
        check.require("rating_scale", scale is None or len(set(scale)) == len(scale) == 2, "[worst,best], as in [1,5]")
        check.require("fields", self.fields.keys() <= set(_FIELDS), f"paths for some of {', '.join(_FIELDS)}")
        check.require("held_out", self.held_out >= 0, "0 or more")
