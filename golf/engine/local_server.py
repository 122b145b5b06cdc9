"""Our own rollout server, for a CPU or a GPU: our decoder behind the call that verl makes to vLLM's."""

import random
from collections.abc import AsyncIterable, Sequence
from typing import Any

import torch
from verl.utils.device import get_device_id
from verl.utils.model import get_hf_auto_model_class
from verl.utils.torch_dtypes import PrecisionType
from verl.workers.rollout.replica import TokenOutput

from golf.compute.decoder import Decoder
from golf.compute.request import Continuation, Request
from golf.core.chat_format import ChatFormat
from golf.core.types import Sampling


class LocalServer:
    def __init__(self, model: Any, rollout: Any):
        """Takes verl's model config and rollout config."""
        trusted = model.trust_remote_code
        self._chat = ChatFormat.load(model.local_tokenizer_path, {}, model.custom_chat_template, trusted)
        changes = {key: value for key, value in model.override_config.items() if key != "attn_implementation"}
        # Loaded in the file's own precision: the decoder converts a layer at a time, so no second copy is held.
        network = get_hf_auto_model_class(model.hf_config).from_pretrained(
            model.local_path, trust_remote_code=trusted, **changes
        )
        dtype, reuse = PrecisionType.to_dtype(rollout.dtype), rollout.enable_prefix_caching
        self.decoder = Decoder(network, self._chat.stop_ids, rollout.max_num_seqs, get_device_id(), dtype, reuse)

    async def update_weights(self, weights: AsyncIterable[tuple[str, torch.Tensor]], **_: Any) -> None:
        """Takes them from one of verl's checkpoint engines, which may reuse a tensor's memory for the next."""
        async with self.decoder.between_tokens:
            async for name, weight in weights:
                self.decoder.load_weights([(name, weight.clone())])

    async def generate(
        self,
        prompt_ids: list[int],
        sampling_params: dict[str, Any],  # vLLM's, which verl's client reads too
        sampling: Sampling,
        seeds: Sequence[int] = (),
        forced: Sequence[Sequence[int]] = (),
        **_: Any,
    ) -> TokenOutput:
        """Draws a sample for each of `seeds`, or scores each of `forced`. They share one prefill."""
        continuations = [Continuation(random.Random(seed)) for seed in seeds]
        continuations += [Continuation(random.Random(0), tokens) for tokens in forced]
        await self.decoder.decode(Request(prompt_ids, continuations, sampling, self._chat.stopper(sampling.stop)))
        return TokenOutput(
            token_ids=[], extra_fields={"samples": [(done.tokens, done.log_probs) for done in continuations]}
        )
