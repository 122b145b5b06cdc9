"""Finds a constraint by its id and binds it to a row's arguments."""

import difflib
import inspect
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from golf.core.errors import UserError
from golf.data.cells import check_unicode
from golf.tasks.instructions import constraints
from golf.tasks.instructions.finding import CHECKS, Finding

for _theme in iter_modules(constraints.__path__):
    import_module(f"{constraints.__name__}.{_theme.name}")  # Its functions add themselves to CHECKS.

_IFBENCH_FAMILIES = ("count:", "custom:", "format:", "ratio:", "repeat:", "sentence:", "words:")
_IFEVALG_COUNTS = (
    "count:count_increment_word",
    "count:count_unique",
    "count:counting_composition",
    "count:lowercase_counting",
)

#: Pairs of arguments of which the first may not exceed the second, or no answer could pass.
_ORDERED = (("min_words", "max_words"), ("n_start", "n_end"))


@dataclass(frozen=True)
class Constraint:
    id: str
    arguments: Mapping[str, Any]

    def check(self, answer: str) -> Finding:
        return CHECKS[self.id](answer, **self.arguments)


def constraint(id_: str, kwargs: Mapping[str, Any]) -> Constraint:
    """Checks a constraint as a data row gives it. Keys that belong to other constraints are ignored."""
    if id_ not in CHECKS:
        nearest = difflib.get_close_matches(id_[:100], CHECKS, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The ids are: {', '.join(sorted(CHECKS))}."
        raise UserError(f"no constraint has the id {id_[:100]!r}. {hint}")
    arguments = {}
    for name, convert in parameters(id_).items():
        if kwargs.get(name) is None:
            raise UserError(f"{id_} lacks the argument {name!r}. Its kwargs need: {', '.join(parameters(id_))}.")
        try:
            arguments[name] = convert(kwargs[name])
        except ValueError as wanted:
            raise UserError(f"{name!r} of {id_} is {reprlib.repr(kwargs[name])}; it must be {wanted}.") from None
        texts = arguments[name] if isinstance(arguments[name], list) else [arguments[name]]
        check_unicode("".join(map(str, texts)), f"{name!r} of {id_}")
    for low, high in _ORDERED:
        if low in arguments and arguments[low] > arguments[high]:
            raise UserError(f"{low!r} of {id_} is above {high!r}; swap them.")
    return Constraint(id_, arguments)


@cache
def parameters(id_: str) -> dict[str, Callable[[Any], Any]]:
    """Returns the arguments that a row must give a constraint, each with the converter from its annotation."""
    _answer, *others = inspect.signature(CHECKS[id_]).parameters.values()
    return {p.name: p.annotation.__metadata__[0] for p in others if p.default is p.empty}


def is_from_ifbench(id_: str) -> bool:
    return id_.startswith(_IFBENCH_FAMILIES) and id_ not in _IFEVALG_COUNTS
