"""Opens a model for sampling: on vLLM where there are GPUs, on our own sampler on a CPU, or at an endpoint."""

import asyncio
import logging
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from golf.config.hardware import local_gpus
from golf.core.chat_format import ChatFormat
from golf.core.durable import naming_a_full_disk
from golf.core.errors import UserError
from golf.core.types import Sampler, Sampling
from golf.evaluation.job import EvalOptions
from golf.evaluation.sources import ModelSource
from golf.sampling.connection import EndpointDown
from golf.sampling.endpoint import EndpointSampler
from golf.sampling.local import load_model
from golf.sampling.vllm_engine import VllmEngineSampler

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    name: str
    sampler: Sampler
    chat: ChatFormat | None = None  # an endpoint keeps its tokenizer to itself


@asynccontextmanager
async def open_model(
    source: ModelSource,
    options: EvalOptions,
    sampling: Sampling | None = None,
    sharing: int = 1,
    chat: ChatFormat | None = None,
) -> AsyncIterator[Model]:
    """Opens the model for sampling, and frees it on exit. Its thinking mode and chat template default to its run's.

    An endpoint is checked with the parameters of `sampling`. `sharing` counts the models that are open at once.
    """
    async with AsyncExitStack() as closing:
        if source.kind == "endpoint":
            if options.thinking is not None or options.template:
                logger.warning(
                    "An endpoint applies its own chat template, so ours and the thinking mode have no effect."
                )
            endpoint = EndpointSampler(
                source.path or None,
                concurrency=options.concurrency,
                timeout=options.timeout,
                patience=options.patience,
                omit=options.omit,
                prefix="--",
            )
            closing.push_async_callback(endpoint.close)
            try:
                await (endpoint.check(sampling) if sampling else endpoint.model())
            except EndpointDown as error:
                raise UserError(f"{error}. Check the server, OPENAI_BASE_URL and OPENAI_API_KEY.") from None
            yield Model(await endpoint.model(), endpoint)
            return

        # In a thread, since a server goes on answering while it loads its next model.
        yield await asyncio.to_thread(_load, source, options, sharing, chat, closing)


def _load(
    source: ModelSource, options: EvalOptions, sharing: int, chat: ChatFormat | None, closing: AsyncExitStack
) -> Model:
    on_gpus, path = options.uses_gpus, source.path
    if source.kind in ("checkpoint", "adapter"):
        from golf.run.merging import write_model

        path = closing.enter_context(tempfile.TemporaryDirectory(prefix="golf-"))
        with naming_a_full_disk(Path(path)):
            write_model(Path(source.path), Path(path), "bfloat16" if on_gpus else "float32")
    template = options.template or source.chat_template
    chat = chat or ChatFormat.load(path, source.template_kwargs(options.thinking), template)
    if not on_gpus:
        return Model(source.name, load_model(path, chat), chat)
    engine = VllmEngineSampler(path, chat, local_gpus(), options.tensor_parallel, sharing)
    closing.callback(engine.close)
    return Model(source.name, engine, chat)
