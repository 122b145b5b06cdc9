"""What TRL gives a reward function beside the prompts, the completions and the data's columns."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NoReturn

from golf.core.types import Problem, Sample

UNKNOWN_TOKENS = "completion_ids are unknown for answers that came as text"
TRL_ARGUMENTS = ("completion_ids", "trainer_state", "log_metric", "log_extra")


class _NoColumn(list[None]):
    """Passes for an empty column, since some functions take all of their `**columns` apart by answer."""

    def __init__(self, answers: int, **attributes: Any) -> None:
        super().__init__([None] * answers)
        vars(self).update(attributes)

    def __call__(self, *arguments: Any, **named: Any) -> None:
        vars(self)["log"](*arguments, **named)

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"trainer_state has no {name} here. It has {', '.join(vars(self))}.")


class _UnknownTokens:
    """Stands for the tokens of an answer that came as text. Most functions that take them never look."""

    def _refuse(self, *_: Any) -> NoReturn:
        raise LookupError(
            f"{UNKNOWN_TOKENS}. Set tasks.custom.tokenizer=MODEL, or give the rows a column `completion_ids`"
        )

    __len__ = __iter__ = __getitem__ = _refuse


def has_tokens(sample: Sample) -> bool:
    """An endpoint's answers hold a range, which only counts them."""
    return bool(sample.tokens) and not isinstance(sample.tokens, range)


def trl_arguments(problem: Problem, samples: Sequence[Sample], logged: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What the function logs goes into `logged`, a dict for each sample."""
    count, saved = len(samples), problem.row.fields.get("completion_ids")

    def log_extra(column: str, values: Sequence[Any]) -> None:
        for own, value in zip(logged, values, strict=False):
            own[column] = value

    state = asdict(problem.progress) | {"is_world_process_zero": True, "is_local_process_zero": True}
    return {
        "completion_ids": [list(one.tokens) if has_tokens(one) else saved or _UnknownTokens() for one in samples],
        "trainer_state": _NoColumn(count, **state),
        "log_metric": _NoColumn(count, log=lambda name, value: log_extra(name, [value] * count)),
        "log_extra": _NoColumn(count, log=log_extra),
    }
