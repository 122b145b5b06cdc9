"""A sampler on a vLLM engine of its own, with a replica on each GPU or group of GPUs."""

import asyncio
import os
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any
from uuid import uuid4

from golf.core.chat_format import ChatFormat
from golf.core.errors import UserError
from golf.core.seeds import derive_seed
from golf.core.types import Sampling
from golf.sampling.base import BaseTokenSampler, Generated, vllm_parameters
from golf.sampling.connection import RequestFailed


class VllmEngineSampler(BaseTokenSampler):
    can_score = True

    def __init__(self, path: str, chat: ChatFormat, gpus: int, tensor_parallel: int, sharing: int = 1):
        if not 0 < tensor_parallel <= gpus:
            raise UserError(f"--tensor-parallel is {tensor_parallel}, and this machine shows {gpus} GPUs.")
        os.environ.setdefault("VLLM_LOGGING_STREAM", "ext://sys.stderr")  # standard output is for results
        os.environ.setdefault("VLLM_WORKER_MULTIPROC_METHOD", "spawn")  # graders' threads would not survive a fork
        os.environ.setdefault("VLLM_USE_FLASHINFER_SAMPLER", "0")  # it compiles on first use, with nvcc and ninja
        os.environ.setdefault("VLLM_HOST_IP", "127.0.0.1")  # all its processes are on this machine
        try:
            from vllm import AsyncEngineArgs, AsyncLLMEngine
        except ImportError as error:
            raise UserError(
                f"Cannot import vLLM: {error}. Install GOLF's `gpu` extra, or use --hardware cpu."
            ) from None
        super().__init__(chat)
        self._engine = AsyncLLMEngine.from_engine_args(
            AsyncEngineArgs(
                model=path,
                tensor_parallel_size=tensor_parallel,
                data_parallel_size=gpus // tensor_parallel,
                max_model_len=-1,  # the model's own, or as much of it as memory holds
                generation_config="vllm",  # the model's suggested sampling settings must not replace ours
                disable_log_stats=True,
                **({"gpu_memory_utilization": 0.85 / sharing} if sharing > 1 else {}),
            )
        )
        self.context_length = self._engine.model_config.max_model_len

    async def _generate(self, prompt: list[int], n: int, sampling: Sampling, affinity: str) -> list[Generated]:
        results = await asyncio.gather(*(self._last(prompt, self._parameters(sampling, index)) for index in range(n)))
        return [
            (tokens := one.outputs[0].token_ids, [0.0] * len(tokens)) for one in results
        ]  # only training needs log-probs

    async def stream(self, prompt: Sequence[int], sampling: Sampling) -> AsyncGenerator[Sequence[int], None]:
        async with aclosing(self._results(list(prompt), self._parameters(sampling, 0), "CUMULATIVE")) as results:
            async for result in results:
                yield list(result.outputs[0].token_ids)

    async def token_log_probs(self, prompt: list[int], forced: Sequence[list[int]]) -> list[Sequence[float]]:
        results = await asyncio.gather(
            *(self._last(prompt + one, {"max_tokens": 1, "prompt_logprobs": 0}) for one in forced)
        )
        return [
            [at[token].logprob for token, at in zip(tokens, result.prompt_logprobs[len(prompt) :], strict=True)]
            for tokens, result in zip(forced, results, strict=True)
        ]

    def close(self) -> None:
        self._engine.shutdown()

    def _parameters(self, sampling: Sampling, index: int) -> dict[str, Any]:
        stops = {"stop_token_ids": sorted(self.chat.stop_ids), "detokenize": bool(sampling.stop)}
        return vllm_parameters(sampling, derive_seed(sampling.seed, index)) | stops

    async def _last(self, prompt: list[int], parameters: dict[str, Any]) -> Any:
        (result,) = [result async for result in self._results(prompt, parameters, "FINAL_ONLY")]
        return result

    async def _results(self, prompt: list[int], parameters: dict[str, Any], kind: str) -> AsyncGenerator[Any, None]:
        from vllm import SamplingParams
        from vllm.sampling_params import RequestOutputKind

        request = SamplingParams(**parameters, output_kind=RequestOutputKind[kind])
        try:
            async with aclosing(self._engine.generate({"prompt_token_ids": prompt}, request, uuid4().hex)) as results:
                async for result in results:
                    yield result
        except ValueError as error:  # how vLLM refuses a prompt that is longer than the context
            raise RequestFailed(f"vLLM refused a prompt: {error}") from None
