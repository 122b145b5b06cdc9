"""Users' reward functions: calls each in the style of its signature, reads its result, and adds up a rubric.

`task=path.py:function` and environments both grade through this module, so they take the same functions.
"""

import asyncio
import inspect
import math
import operator
import reprlib
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from golf.core.errors import GraderDown, UserError
from golf.core.privacy import hide_known_secrets, learn_secrets
from golf.core.types import Grade, NotApplicable, NoVerdict, Problem, Sample, Verdict
from golf.core.user_code import describe_error
from golf.data.records import column_name
from golf.tasks.answer_forms import AnswerForms, last_request
from golf.tasks.rows import data_source_of, ground_truth_of
from golf.tasks.trl_arguments import TRL_ARGUMENTS, trl_arguments
from golf.tasks.worker_process import resolved

RewardFunction = Callable[..., Any]

_VERL_ARGUMENTS = ("data_source", "solution_str", "ground_truth", "extra_info")
_BATCH_ARGUMENTS = {"prompts", "completions", "completion_ids", "solution_strs"}
_ONLY_SCORES = "Scores: "


class Reward(float):
    """A score that also carries a critique, and may decide whether the answer passes.

    `fault_at` is the offset of the first fault in the response that the function got, which for an episode is the
    last turn. `correction` is a whole right answer.
    """

    critique: str
    passed: bool | None
    fault_at: int | None
    correction: str
    parts: Mapping[str, float] = {}

    def __new__(
        cls,
        score: float,
        critique: str = "",
        passed: bool | None = None,
        fault_at: int | None = None,
        correction: str = "",
    ) -> "Reward":
        reward = super().__new__(cls, score)
        reward.critique, reward.passed, reward.fault_at, reward.correction = critique, passed, fault_at, correction
        return reward


Score = Reward | NoVerdict | None  # None: the function does not apply to this sample


@dataclass(frozen=True)
class RewardInfo:
    """What is known of a reward function outside the process that runs it."""

    name: str
    weight: float
    batched: bool
    columns: Sequence[str]  # which every row must have
    needs: Sequence[str]  # see `golf.tasks.services.needs`

    def check_columns(self, problem: Problem) -> None:
        for column in set(self.columns) - _columns(problem, self.columns).keys():
            raise UserError(
                f"{problem.row.origin}: the reward function {self.name} needs a column `{column}`. "
                "Add it, as null in rows that have no use for it."
            )


class Scorer:
    """A reward function in any of three styles: `(prompt, response, row)`, verl's `compute_score`, or batched.

    A signature that fits several is read as for one sample if the function was named by `task=`, and else as batched.
    """

    def __init__(
        self, function: RewardFunction, name: str, kwargs: Mapping[str, Any] | None = None, from_task: bool = False
    ) -> None:
        self._function, self._kwargs = function, dict(kwargs or {})
        learn_secrets(self._kwargs)  # its errors may quote them
        self.is_async = any(
            map(inspect.iscoroutinefunction, (function, inspect.unwrap(function), type(function).__call__))
        )
        signature = inspect.signature(function)
        self._style = _style(signature, name, from_task)
        self._parameters, self._forms = list(signature.parameters), AnswerForms(signature)
        given = {*_BATCH_ARGUMENTS, *TRL_ARGUMENTS, *self._kwargs}
        if "solution_strs" in self._parameters:  # written for verl's batch manager
            given |= {f"{name}s" for name in _VERL_ARGUMENTS}
        required = [column for column in _required(signature) if column not in given]
        batched = self._style == "batched"
        needs = getattr(function, "needs", ())
        self.info = RewardInfo(name, weight_of(function), batched, required if batched else (), needs)
        trial = self._with_arguments(("", "", {}), dict.fromkeys(_VERL_ARGUMENTS))
        try:
            (signature.bind_partial if batched else signature.bind)(*trial.args, **trial.keywords)
        except TypeError as error:
            raise UserError(
                f"Cannot call {name}: {error}. It must take (prompt, response, row), verl's (data_source, "
                "solution_str, ground_truth, extra_info) or (prompts, completions, **columns)"
                + (", and the names in tasks.custom.kwargs." if from_task else ".")
            ) from None

    def score(self, problem: Problem, samples: Sequence[Sample]) -> list[Score]:
        """Makes one call, so it takes several samples only if the function is batched."""

        async def blocking(call: Callable[[], Any]) -> Any:
            return resolved(call())

        try:
            self._score(problem, samples, blocking).send(None)  # It awaits nothing, so it needs no event loop.
        except StopIteration as done:
            return done.value
        except BaseException as error:  # The function may even call sys.exit.
            return self._failed(error, len(samples))
        raise AssertionError("a blocking call was suspended")

    async def score_async(self, problem: Problem, samples: Sequence[Sample]) -> list[Score]:
        try:
            return await self._score(problem, samples, lambda call: call())
        except (Exception, SystemExit) as error:  # Not CancelledError, which is how a timeout arrives.
            return self._failed(error, len(samples))

    async def _score(
        self, problem: Problem, samples: Sequence[Sample], run: Callable[[Callable[[], Any]], Awaitable[Any]]
    ) -> list[Score]:
        if not self.info.batched:
            named = _verl_arguments(problem, samples[0])
            plain = (last_request(problem), named["solution_str"], dict(problem.row.fields))
            return [_read_score(self.info.name, await run(self._with_arguments(plain, named)))]
        logged: list[dict[str, Any]] = [{} for _ in samples]
        own = _columns(problem, self._parameters).items()
        columns = trl_arguments(problem, samples, logged)
        columns |= {name: [value] * len(samples) for name, value in own if name != "completion_ids"}
        if "solution_strs" in self._parameters:
            answers = [_verl_arguments(problem, sample) for sample in samples]
            columns |= {f"{name}s": [answer[name] for answer in answers] for name in _VERL_ARGUMENTS}
        result = await self._forms.call(
            lambda **texts: run(self._with_arguments((), columns | texts)), problem, samples
        )
        scores = self._read_list(result, len(logged))
        for score, parts in zip(scores, logged, strict=True):
            if isinstance(score, Reward):
                score.parts = {**_numbers(parts), **score.parts}
        return scores

    def _with_arguments(self, positional: Sequence[Any], named: Mapping[str, Any]) -> "partial[Any]":
        if self._style == "plain":
            return partial(self._function, *positional, **self._kwargs)
        return partial(self._function, **accepted_arguments(self._function, named) | self._kwargs)

    def _read_list(self, result: Any, count: int) -> list[Score]:
        name = self.info.name
        values = result.tolist() if hasattr(result, "tolist") else result
        if not isinstance(values, list | tuple) or len(values) != count:
            return [NoVerdict(f"{name} returned {reprlib.repr(result)}, not a list of {count} scores.")] * count
        return [_read_score(name, value) for value in values]

    def _failed(self, error: BaseException, count: int) -> list[Score]:
        if isinstance(error, GraderDown):
            raise error
        return [NoVerdict(f"{self.info.name} raised {describe_error(error)}")] * count


def scorers_of(rubric: Any, kwargs: Mapping[str, Any] | None = None) -> list[Scorer]:
    """Returns a Scorer for each of a rubric's functions. Those that share a name are numbered."""
    scorers, seen = [], Counter[str]()
    for function in reward_functions(rubric):
        seen[name := name_of(function)] += 1
        scorers.append(Scorer(function, name if seen[name] == 1 else f"{name}_{seen[name]}", kwargs))
    return scorers


async def score_group(
    rewards: Sequence[RewardInfo], samples: Sequence[Sample], call: Callable[[int, list[Sample]], Awaitable[Any]]
) -> list[tuple[Score, ...]]:
    """Returns each sample's score from each function. `call(index, samples)` runs one, or gives a NoVerdict."""
    texts = [Sample(sample.text, sample.stop, sample.tokens, messages=sample.messages) for sample in samples]

    async def scores_from(index: int) -> list[Score]:
        batches = [texts] if rewards[index].batched else [[text] for text in texts]
        results = await asyncio.gather(*(call(index, batch) for batch in batches))
        return [
            score
            for batch, result in zip(batches, results, strict=True)
            for score in ([result] * len(batch) if isinstance(result, NoVerdict) else result)
        ]

    return list(zip(*await asyncio.gather(*map(scores_from, range(len(rewards)))), strict=True))


def weighted_verdict(
    rewards: Sequence[RewardInfo], scores: Sequence[Score], sample: Sample, pass_mark: float, faults: Sequence[str] = ()
) -> Grade:
    """Adds up one sample's scores. `faults` are further lines for the critique of a sample that fails."""
    if failure := next((score for score in scores if isinstance(score, NoVerdict)), None):
        return failure
    given = [(info, score) for info, score in zip(rewards, scores, strict=True) if isinstance(score, Reward)]
    if not given:
        return NotApplicable("Every reward function returned None.")
    total = math.fsum(info.weight * score for info, score in given)
    counted = {info.name: score for info, score in given if info.weight}  # the rest are only watched
    decisions = [score.passed for score in counted.values() if score.passed is not None]
    passed = all(decisions) if decisions else round(total, 9) >= pass_mark

    remarks = [score.critique for score in counted.values() if score.critique]
    if not passed:
        remarks = remarks or [_ONLY_SCORES + ", ".join(f"{name} {one:.3g}" for name, one in counted.items()) + "."]
        remarks += [*faults, *(["It was cut off at the length limit."] if sample.truncated else [])]
    parts = {info.name: float(score) for info, score in given}
    parts |= {f"{info.name}/{part}": value for info, score in given for part, value in score.parts.items()}
    places = [place for score in counted.values() if (place := fault_in(sample, score)) is not None]
    correction = next((score.correction for score in counted.values() if score.correction), "")
    critique = _encodable("\n".join(remarks)) or "Passed."
    return Verdict(total, passed, critique, parts, None if passed else min(places, default=None), correction)


def fault_in(sample: Sample, reward: Reward) -> int | None:
    """Returns the reward's `fault_at` as an offset in the sample's whole text."""
    return None if reward.fault_at is None else sample.turn_starts[-1] + reward.fault_at


def checked_repair(fault_at: Any, correction: Any) -> tuple[int | None, str]:
    """Returns a grader's `fault_at` and `correction` in plain types. Raises TypeError if they are something else."""
    place = None if fault_at is None else operator.index(fault_at)
    if isinstance(fault_at, bool) or not isinstance(correction, str | None):
        raise TypeError
    return None if place is None or place < 0 else place, _encodable(correction or "")  # `str.find` gives -1


def has_critique(verdict: Verdict) -> bool:
    """Whether a reward function wrote anything about a failure, beyond its numbers."""
    return bool(verdict.feedback) and not verdict.critique.startswith(_ONLY_SCORES)


def reward_functions(rubric: Any) -> list[RewardFunction]:
    """Takes a function, a Rubric, or a list of either."""
    if hasattr(type(rubric), "get_reward_funcs"):
        return rubric.get_reward_funcs()
    if isinstance(rubric, list | tuple):
        return [function for item in rubric for function in reward_functions(item)]
    if not callable(rubric) or hasattr(rubric, "forward"):
        kind = type(rubric).__name__
        raise UserError(f"A reward must be a function or a Rubric, not a {kind}. Call a reward model from a function.")
    return [rubric]


def weight_of(function: RewardFunction) -> float:
    return getattr(function, "weight", 1.0)


def name_of(function: RewardFunction) -> str:
    named = function if hasattr(function, "__name__") else getattr(function, "func", function)
    return getattr(named, "__name__", type(function).__name__).strip("<>")


def accepted_arguments(function: Callable[..., Any], offered: Mapping[str, Any]) -> dict[str, Any]:
    """Picks the keyword arguments that `function` takes."""
    signature = inspect.signature(function)
    return {name: value for name, value in offered.items() if name in signature.parameters or _takes_any(signature)}


def _style(signature: inspect.Signature, name: str, from_task: bool) -> str:
    parameters = signature.parameters
    names = [p.name for p in parameters.values() if p.kind is not p.VAR_KEYWORD]
    if "solution_str" in names:
        return "verl"
    if _BATCH_ARGUMENTS & set(names) and not (from_task and names[2:3] == ["row"]):
        return "batched"
    if not from_task:  # Without `completions` or `**columns`, a batched function would never see an answer.
        is_plain = "prompt" in names or (len(_required(signature)) == 3 and not _takes_any(signature))
        return "plain" if is_plain and len(names) >= 3 else "batched"
    if "data_source" in names or (name.endswith(":compute_score") and not names):
        return "verl"
    takes_three = len(names) >= 3 or any(p.kind is p.VAR_POSITIONAL for p in parameters.values())
    return "batched" if _takes_any(signature) and not takes_three and "prompt" not in names else "plain"


def _takes_any(signature: inspect.Signature) -> bool:
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())


def _required(signature: inspect.Signature) -> list[str]:
    parameters = signature.parameters.values()
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]


def _verl_arguments(problem: Problem, sample: Sample) -> dict[str, Any]:
    row = dict(problem.row.fields)
    extra_info = row["extra_info"] if isinstance(row.get("extra_info"), Mapping) else row
    # What verl's agent loop and reward manager add. It counts the prompt as a turn, and each of the others once.
    extra_info = {**extra_info, "num_turns": 2 * len(sample.turns), "rollout_reward_scores": {}}
    extra_info |= {"turn_scores": [], "tool_rewards": []}
    source, truth = data_source_of(problem.row, problem.data_source), ground_truth_of(problem.row)
    return dict(zip(_VERL_ARGUMENTS, (source, sample.turns[-1], truth, extra_info), strict=True))


def _columns(problem: Problem, parameters: Sequence[str]) -> dict[str, Any]:
    """The row as a batched function gets it: `answer` is the ground truth, in whichever column that came."""
    columns = {name: value for name, value in problem.row.fields.items() if name != "prompt"}
    columns |= {} if problem.ground_truth is None else {"answer": problem.ground_truth}
    # A file's columns are read in lower case.
    return {name: columns[column_name(name)] for name in parameters if column_name(name) in columns} | columns


def _read_score(name: str, value: Any) -> Score:
    named: dict[Any, Any] = {}
    passed: bool | None = None
    critique: Any
    repair = getattr(value, "fault_at", None), getattr(value, "correction", "")
    match value:
        case None | NoVerdict():
            return value
        case Reward():
            score, critique, passed = float(value), str(value.critique or ""), value.passed
        case Verdict(score, passed, critique, parts):
            named = dict(parts)
        case {"score": score, **others}:
            named = others
            critique, passed = named.get("critique") or named.get("feedback"), _truth(named.get("passed"))
            repair = named.pop("fault_at", None), named.pop("correction", "")
            if isinstance(inner := named.get("parts"), Mapping):
                named.update(inner)
        case [score, critique]:
            pass
        case _:
            score, critique = value, ""
    if (number := _finite(score)) is None or not isinstance(critique, str | None):
        return unreadable(name, value)
    try:
        repair = checked_repair(*repair)
    except TypeError:
        return NoVerdict(
            f"{name} returned {reprlib.repr(repair)} as its fault_at and correction: an offset and a text."
        )
    reward = Reward(number, _encodable(critique or ""), None if passed is None else bool(passed), *repair)
    reward.parts = _numbers(named)
    return reward


def _truth(value: Any) -> bool | None:
    """A count of passed tests under that name is a part of the reward, and decides nothing."""
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    return value if isinstance(value, bool) else None


def _numbers(named: Mapping[Any, Any]) -> dict[str, float]:
    return {str(part): number for part, value in named.items() if (number := _finite(value)) is not None}


def unreadable(name: str, value: Any) -> NoVerdict:
    return NoVerdict(
        f"{name} returned {reprlib.repr(value)}. It must return a finite score, "
        "(score, critique) or a dict with `score`; a critique is text."
    )


def _finite(value: Any) -> float | None:
    """Accepts Python's, NumPy's and torch's numbers, but not text."""
    try:
        return float(value) if math.isfinite(value) else None
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return None


def _encodable(text: str) -> str:
    return hide_known_secrets(text).encode(errors="replace").decode()
