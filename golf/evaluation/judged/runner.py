"""Runs a judged benchmark: the model answers every item, the judge reads the answers, the benchmark adds up."""

import asyncio
import json
import logging
import pkgutil
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, closing
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from golf.core.concurrency import work_through
from golf.core.durable import replace_text
from golf.core.errors import GraderDown, RunFailed, UserError
from golf.core.estimates import mean
from golf.core.seeds import derive_seed
from golf.core.types import Message, Sample, Sampler, Sampling
from golf.evaluation.judged import PROTOCOLS
from golf.evaluation.judged.benchmark import Benchmark, Item, JudgedItem
from golf.evaluation.judged.files import Checkout
from golf.judging.case import JudgeFailed
from golf.judging.judge import Judge, Question
from golf.judging.settings import JudgeSettings
from golf.sampling.connection import EndpointDown, RequestFailed
from golf.sampling.store import FORMAT_VERSION, RecordFile

logger = logging.getLogger(__name__)

_IN_FLIGHT = 256
_TRIES_FOR_LENGTH = 3


async def evaluate(
    name: str,
    sampler: Sampler,
    settings: JudgeSettings,
    output: Path,
    *,
    model: str = "",
    files: Path | None = None,
    official_prompts: Path | None = None,
    sampling: Mapping[str, Any] | None = None,
    limit: int | None = None,
    protocol: str = "authors",
    weights: str | None = "",
    reuse: bool = False,
) -> dict[str, Any]:
    """Runs one of `BENCHMARKS`. Returns the summary, which is also saved in `output`, beside answers and judgments.

    `model` tells the sampler's saved answers from another's. `files` and `official_prompts` are copies of the authors'
    repository, or hold one under the benchmark's name. `sampling` holds the fields of `Sampling` that the user chose;
    the rest are the benchmark's. `limit` takes that many items, evenly spread. `protocol` is one of `PROTOCOLS`.
    `weights` and `reuse` decide, as in `RecordFile`, whether saved answers hold. Saved judgments need `reuse`.
    """
    if settings.local_model:
        raise UserError(
            "Judged benchmarks need a judge on an endpoint, not tasks.judge.local_model. "
            "Serve that model, and set OPENAI_BASE_URL."
        )
    judge = Judge(settings)
    failures: list[JudgeFailed] = []
    if name not in PROTOCOLS[protocol]:
        logger.warning("The protocol %s does not cover %s, so its authors' protocol scores it.", protocol, name)
        protocol = "authors"
    kind = pkgutil.resolve_name(f"{__package__}.{PROTOCOLS[protocol][name]}")
    benchmark: Benchmark = kind(_checkout(files, name), _checkout(official_prompts, name))
    count = min(limit or len(benchmark.items), len(benchmark.items))
    items = [benchmark.items[index * len(benchmark.items) // count] for index in range(count)]

    async def verdict(item: Item, number: int, question: Question) -> Any:
        try:
            return (await judge.ask(question, saved=judgments, id=item.id, question=number))[0]
        except JudgeFailed as error:  # the next run asks it again
            if not failures:
                logger.warning("Some judgments failed, and are counted as judge failures. %s", error)
            failures.append(error)
            return None

    async def judged(answered: tuple[Item, list[Sample]]) -> JudgedItem:
        item, answers = answered[0], [sample.answer for sample in answered[1]]
        questions = enumerate(benchmark.questions(item, answers), 1)
        return JudgedItem(item, answers, [await verdict(item, number, question) for number, question in questions])

    async with AsyncExitStack() as stack:
        stack.push_async_callback(judge.close)
        judge_name = await judge.name()
        saved = stack.enter_context(closing(RecordFile(output / "answers.jsonl", "key", None, weights, reuse)))
        judgments = stack.enter_context(closing(RecordFile(output / "judgments.jsonl", "key", None, None, reuse)))
        # Before the model under test spends any time, though not if every answer is saved.
        check_judge = cache(lambda: asyncio.ensure_future(judge.check()))
        answerer = _Answerer(sampler, model, benchmark, sampling or {}, saved, check_judge)
        samples = await work_through(items, answerer.answers, f"{name}: answering", _IN_FLIGHT)
        answered = [(item, turns) for item, turns in zip(items, samples, strict=True) if turns]
        # No more items than requests, so that none is left in a queue when the judge turns out to be down.
        try:
            results = await work_through(answered, judged, f"{name}: judging", settings.concurrency)
        except GraderDown as error:
            raise GraderDown(f"{error} With --reuse, the same command resumes.") from None

    wording = "" if official_prompts else "The judge's prompt is GOLF's own, so this is not a leaderboard score."
    if failures:  # an answer may have caused that, so the others alone could flatter the model
        wording = f"Incomplete: {len(failures)} judgments failed, so do not compare this score. {wording}".strip()
    summary = {
        "benchmark": name,
        "protocol": protocol,
        "metric": benchmark.metric,
        **benchmark.aggregate(results),
        "prompts": len(items),
        "unanswered": len(items) - len(answered),
        "truncated": sum(any(sample.truncated for sample in turns) for _, turns in answered),
        "judge_failures": len(failures),
        "mean_answer_characters": mean(len(answer) for result in results for answer in result.answers),
        "judge": judge_name,
        "judge_prompts": "official" if official_prompts else "golf",
        "note": f"{wording} {benchmark.departures}".strip(),
        "format_version": FORMAT_VERSION,
    }
    file = "summary.json" if protocol == "authors" else f"summary-{protocol}.json"
    replace_text(output / file, json.dumps(summary, indent=2) + "\n")
    return summary


@dataclass
class _Answerer:
    """Gets the answers of the model under test, from `saved` if they are there."""

    sampler: Sampler
    model: str
    benchmark: Benchmark
    chosen: Mapping[str, Any]  # fields of `Sampling`; None leaves one to the benchmark
    saved: RecordFile
    before_sampling: Callable[[], Awaitable[Any]]
    warned: bool = False

    async def answers(self, item: Item) -> list[Sample]:
        """Returns an answer for each turn, or none if the model gave no usable answer."""
        usual = Sampling(self.benchmark.max_tokens, temperature=0.7, top_p=0.95)
        if item.temperature is not None:
            usual = Sampling(self.benchmark.max_tokens, item.temperature)
        sampling = replace(usual, **{key: value for key, value in self.chosen.items() if value is not None})
        messages, samples = list(item.history), []
        for turn, text in enumerate(item.turns, 1):
            messages.append({"role": "user", "content": text})
            try:
                sample = await self._long_enough(item, turn, list(messages), sampling)
            except EndpointDown as error:
                raise RunFailed(
                    f"The model is down: {error}. Its answers so far are saved; --reuse goes on with them."
                ) from None
            except RequestFailed as error:
                self._warn(str(error))
                return []
            if sample is None:
                self._warn(f"an answer stayed under {self.benchmark.shortest_answer} characters")
                return []
            messages.append({"role": "assistant", "content": sample.answer})
            samples.append(sample)
        return samples

    async def _long_enough(self, item: Item, turn: int, messages: list[Message], sampling: Sampling) -> Sample | None:
        for attempt in range(_TRIES_FOR_LENGTH):
            seeded = replace(sampling, seed=derive_seed(sampling.seed, item.id, turn, attempt))
            request = [self.model, messages, asdict(seeded)]
            if (sample := self.saved.get(request)) is None:
                await self.before_sampling()
                (sample,) = await self.sampler.sample(messages, 1, seeded)
                self.saved.put(request, sample, id=item.id, turn=turn, model=self.model, messages=messages)
            if len(sample.answer.strip()) >= self.benchmark.shortest_answer:
                return sample
        return None

    def _warn(self, reason: str) -> None:
        if not self.warned:
            logger.warning("Some prompts are left out, and counted as unanswered: %s.", reason)
        self.warned = True


def _checkout(path: Path | None, name: str) -> Checkout | None:
    if path is None:
        return None
    path = path.expanduser()
    if not path.is_dir():
        raise UserError(f"{path} is not a folder. Name the folder that holds the files of {name}.")
    return Checkout(path, name)
