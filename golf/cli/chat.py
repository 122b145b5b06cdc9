"""`golf chat`: talks to a checkpoint, or to several models side by side. Each line of standard input is a message."""

import argparse
import asyncio
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import replace

from golf.cli.evaluating import MODEL_HELP, number
from golf.core.errors import RunFailed, UserError
from golf.core.seeds import derive_seed
from golf.core.types import Message, Sampling
from golf.data.cells import check_unicode
from golf.evaluation.defaults import make_job
from golf.evaluation.job import EvalOptions
from golf.evaluation.models import Model, open_model
from golf.evaluation.sources import ModelSource, locate
from golf.sampling.connection import EndpointDown, RequestFailed

logger = logging.getLogger(__name__)
_OPTIONS = ("temperature", "top_p", "max_tokens", "thinking", "seed", "hardware")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "/clear starts a new conversation, and /exit or Ctrl-D ends. The defaults are those of the run."
    add = parser.add_argument
    add("models", nargs="+", metavar="RUN", help=f"{MODEL_HELP}; several answer side by side")
    add("--base", action="store_true", help="also show the answer of the model that the run started from")
    add("-m", "--message", action="append", metavar="TEXT", help="send this in place of standard input; may repeat")
    add("--system", metavar="TEXT", help="the system prompt (default: the run's tasks.custom.system_prompt)")
    add("--temperature", type=number(float, 0))
    add("--top-p", type=number(float, 1e-6, 1))
    add("--max-tokens", type=number(int, 1), help="of an answer")
    add("--thinking", action=argparse.BooleanOptionalAction, help="for models with a thinking mode")
    add("--seed", type=int)
    add("--hardware", choices=("cpu", "gpu"), help="default: vLLM, or our sampler if there is no GPU")


def run(args: argparse.Namespace) -> None:
    sources = list(map(locate, args.models))
    reference = next((source for source in sources if source.run), sources[0])
    sources += [_base_of(reference)] if args.base else []
    options = EvalOptions(**{name: value for name in _OPTIONS if (value := getattr(args, name)) is not None})
    system = reference.setting("tasks.custom.system_prompt") if args.system is None else args.system
    opening = [{"role": "system", "content": system}] if system else []
    jobs = [make_job(source, options, [], reference) for source in sources]
    sharing = sum(source.kind != "endpoint" for source in sources)

    opened = AsyncExitStack()
    # The loop runs only while a model answers, so that Ctrl-C reaches the prompt.
    with closing(asyncio.new_event_loop()) as loop:
        try:
            contexts = (open_model(job.source, job.options, job.groups.sampling, sharing) for job in jobs)
            models = [loop.run_until_complete(opened.enter_async_context(context)) for context in contexts]
            conversations = [list(opening) for _ in models]  # each model goes on from its own answers
            for turn, text in enumerate(args.message or _typed()):
                if text.strip() == "/clear":
                    conversations = [list(opening) for _ in models]
                    continue
                check_unicode(text, "The message")
                for model, job, conversation in zip(models, jobs, conversations, strict=True):
                    conversation.append({"role": "user", "content": text})
                    sampling = replace(job.groups.sampling, seed=derive_seed(options.seed, turn))
                    label = f"[{model.name}]\n" if len(models) > 1 else ""
                    conversation.append(loop.run_until_complete(_answer(model, conversation, sampling, label)))
        finally:
            loop.run_until_complete(opened.aclose())


def _base_of(source: ModelSource) -> ModelSource:
    if not (path := source.setting("actor_rollout_ref.model.path")):
        raise UserError(f"--base needs a run's config, and {source.name} has none. Name the base model after it.")
    base = locate(path)
    return replace(base, name=f"base: {base.name}", run=source.run)


def _typed() -> Iterator[str]:
    if interactive := sys.stdin.isatty():
        logger.info("/clear starts a new conversation, and /exit or Ctrl-D ends.")
    with suppress(EOFError):
        while True:
            print("> " * interactive, end="", file=sys.stderr, flush=True)
            if (line := input()).strip() in ("/exit", "/quit"):
                return
            if line.strip():
                yield line


async def _answer(model: Model, conversation: Sequence[Message], sampling: Sampling, label: str) -> Message:
    try:
        (sample,) = await model.sampler.sample(conversation, 1, sampling)
    except (EndpointDown, RequestFailed) as error:
        raise RunFailed(f"{model.name} gave no answer: {error}") from None
    print(f"{label}{sample.text.strip()}\n", flush=True)
    if sample.truncated:
        logger.info("that answer was cut off at %d tokens; --max-tokens allows more.", sampling.max_tokens)
    return {"role": "assistant", "content": sample.answer}
