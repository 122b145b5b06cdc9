"""A sampler on a model in this process, on the CPU. It imports torch only when a model is loaded."""

import asyncio
import random
from collections.abc import AsyncGenerator, Sequence
from typing import TYPE_CHECKING

from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError, loading_failure
from golf.core.seeds import derive_seed
from golf.core.types import Sampling
from golf.run.models import model_folder
from golf.sampling.base import BaseTokenSampler, Generated

if TYPE_CHECKING:
    from golf.compute.decoder import Decoder

_STREAM_SECONDS = 0.05


class LocalSampler(BaseTokenSampler):
    biases_by_place = can_score = True

    def __init__(self, decoder: "Decoder", chat: ChatFormat, context_length: int | None = None):
        super().__init__(chat)
        self._decoder, self.context_length = decoder, context_length

    async def stream(self, prompt: Sequence[int], sampling: Sampling) -> AsyncGenerator[Sequence[int], None]:
        from golf.compute.request import Continuation, Request

        growing, shown = Continuation(random.Random(derive_seed(sampling.seed, 0))), 0
        request = Request(prompt, [growing], sampling, self.chat.stopper(sampling.stop))
        decoding = asyncio.create_task(self._decoder.decode(request))
        try:
            while not (await asyncio.wait([decoding], timeout=_STREAM_SECONDS))[0]:
                if len(tokens := list(growing.tokens)) > shown:
                    shown = len(tokens)
                    yield tokens
            decoding.result()
            yield growing.tokens
        finally:
            decoding.cancel()  # the client may have gone

    async def _generate(self, prompt: list[int], n: int, sampling: Sampling, affinity: str) -> list[Generated]:
        from golf.compute.request import Continuation, Request

        continuations = [Continuation(random.Random(derive_seed(sampling.seed, index))) for index in range(n)]
        await self._decoder.decode(Request(prompt, continuations, sampling, self.chat.stopper(sampling.stop)))
        return [(done.tokens, done.log_probs) for done in continuations]

    async def token_log_probs(self, prompt: list[int], forced: Sequence[list[int]]) -> list[Sequence[float]]:
        from golf.compute.request import Continuation, Request

        continuations = [Continuation(random.Random(0), tokens) for tokens in forced]
        await self._decoder.decode(Request(prompt, continuations, Sampling(max_tokens=0, temperature=0)))
        return [done.log_probs for done in continuations]


def load_model(name: str, chat: ChatFormat | None = None) -> LocalSampler:
    """Loads a model folder or hub id in float32. The chat format defaults to the model's own, without thinking."""
    import torch
    from transformers import AutoModelForCausalLM

    from golf.compute.decoder import Decoder

    name = model_folder(name)
    chat = chat or ChatFormat.load(name, {"enable_thinking": False})
    try:
        network = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot load the weights of {name}: {loading_failure(error)}") from None
    context = getattr(network.config.get_text_config(), "max_position_embeddings", None)
    return LocalSampler(Decoder(network, chat.stop_ids), chat, context)
