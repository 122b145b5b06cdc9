"""Samplers on verl's rollout servers."""

import asyncio
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any
from uuid import uuid4

from omegaconf import DictConfig

from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.seeds import derive_seed
from golf.core.types import GuidedSampling, Sampling
from golf.sampling.base import BaseTokenSampler, Generated, vllm_parameters

# A server takes 1,000 calls at once. Requests that wait for new weights must leave room for the call that brings them.
_REQUESTS_A_SERVER = 750


class RolloutSampler(BaseTokenSampler):
    """With `shared_prefill`, a group's samples go to one replica and share its cache of their prompt."""

    can_score = True

    def __init__(self, client: Any, chat: ChatFormat, shared_prefill: bool):
        super().__init__(chat)
        self._client = client
        self._shared_prefill = shared_prefill

    async def _generate(self, prompt: list[int], n: int, sampling: Sampling, affinity: str) -> list[Generated]:
        if self._shared_prefill:
            parts = [self._draw(affinity or uuid4().hex, prompt, range(n), sampling)]
        else:
            parts = [self._draw(uuid4().hex, prompt, [index], sampling) for index in range(n)]
        return [generated for part in await asyncio.gather(*parts) for generated in part]

    @abstractmethod
    async def _draw(self, route: str, prompt: list[int], indices: Sequence[int], sampling: Sampling) -> list[Generated]:
        """Generates the group's samples at `indices`. verl's router sends equal `route`s to the same replica."""


class VllmServerSampler(RolloutSampler):
    """Sends a request for each sample. vLLM finds their shared prompt in its prefix cache."""

    def __init__(self, client: Any, chat: ChatFormat, config: DictConfig, servers: int):
        super().__init__(client, chat, config.speedups.shared_prefill)
        self._is_seeded = config.trainer.seed_requests
        self.can_score = not config.trainer.max_staleness  # verl's asynchronous client drops a prompt's log-probs
        self._most_requests = _REQUESTS_A_SERVER * servers // (config.actor_rollout_ref.rollout.agent.num_workers or 1)

    @cached_property
    def _slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(max(self._most_requests, 1))

    async def _draw(self, route: str, prompt: list[int], indices: Sequence[int], sampling: Sampling) -> list[Generated]:
        if isinstance(sampling, GuidedSampling):
            raise UserError("vLLM cannot guide samples. Sample with actor_rollout_ref.rollout.name=golf.")
        outputs = await asyncio.gather(
            *(self._request(route, prompt, sampling_parameters(sampling, index)) for index in indices)
        )
        return [(output.token_ids, output.log_probs) for output in outputs]

    async def token_log_probs(self, prompt: list[int], forced: Sequence[list[int]]) -> list[Sequence[float]]:
        route, parameters = uuid4().hex, {"max_tokens": 1, "temperature": 1.0, "prompt_logprobs": 0}
        outputs = await asyncio.gather(*(self._request(route, prompt + tokens, parameters) for tokens in forced))
        # verl lists at each place the log-prob of the next token, and pads the last.
        rows = (output.extra_fields["prompt_logprobs"][len(prompt) - 1 : -1] for output in outputs)
        return [[log_prob for (log_prob,) in row] for row in rows]

    async def _request(self, route: str, prompt: list[int], parameters: dict[str, Any]) -> Any:
        parameters = {name: value for name, value in parameters.items() if name != "seed" or self._is_seeded}
        async with self._slots:
            output = await self._client.generate(route, prompt_ids=prompt, sampling_params=parameters)
        if output.stop_reason == "aborted" or not output.token_ids:
            raise RuntimeError("the rollout server aborted a request")
        return output


class LocalServerSampler(RolloutSampler):
    """Sends a whole group to our own server in one request."""

    biases_by_place = True

    async def _draw(self, route: str, prompt: list[int], indices: Sequence[int], sampling: Sampling) -> list[Generated]:
        return await self._request(route, prompt, sampling, seeds=[derive_seed(sampling.seed, i) for i in indices])

    async def token_log_probs(self, prompt: list[int], forced: Sequence[list[int]]) -> list[Sequence[float]]:
        scored = await self._request(uuid4().hex, prompt, Sampling(max_tokens=0, temperature=0), forced=forced)
        return [log_probs for _, log_probs in scored]

    async def _request(self, route: str, prompt: list[int], sampling: Sampling, **group: Any) -> list[Generated]:
        parameters = sampling_parameters(sampling, 0)
        output = await self._client.generate(
            route, prompt_ids=prompt, sampling_params=parameters, sampling=sampling, **group
        )
        return output.extra_fields["samples"]


def sampling_parameters(sampling: Sampling, index: int) -> dict[str, Any]:
    """Returns the parameters of a group's sample at `index`. There is no `n`: verl's server returns one sequence."""
    return vllm_parameters(sampling, derive_seed(sampling.seed, index)) | {"logprobs": True}
