"""A sampler on a model in this process."""

import random
from collections.abc import Sequence

import torch
from transformers import AutoModelForCausalLM

from golf.chat_format import ChatFormat
from golf.compute.decoder import Decoder
from golf.compute.request import Continuation, Request
from golf.seeds import derive_seed
from golf.types import Message, Sample, Sampling


class LocalSampler:
    def __init__(self, decoder: Decoder, chat: ChatFormat):
        self._decoder = decoder
        self.chat = chat

    @classmethod
    def load(cls, name: str) -> "LocalSampler":
        chat = ChatFormat.load(name, {"enable_thinking": False})
        return cls(Decoder(AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), chat.stop_ids), chat)

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        return await self.extend(self.chat.prompt_tokens(messages), n, sampling)

    async def extend(self, prompt: Sequence[int], n: int, sampling: Sampling, affinity: str = "") -> list[Sample]:
        continuations = [Continuation(random.Random(derive_seed(sampling.seed, index))) for index in range(n)]
        await self._decoder.decode(Request(prompt, continuations, sampling, self.chat.stopper(sampling.stop)))
        return [self.chat.sample(done.tokens, done.log_probs, sampling.stop) for done in continuations]

    async def score(self, messages: Sequence[Message], continuations: Sequence[str]) -> list[float]:
        prompt = self.chat.tokens_to_continue(messages)
        forced = [Continuation(random.Random(0), self.chat.text_tokens(text)) for text in continuations]
        await self._decoder.decode(Request(prompt, forced, Sampling(max_tokens=0, temperature=0)))
        return [sum(done.log_probs) for done in forced]
