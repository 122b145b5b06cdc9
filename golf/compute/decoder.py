"""Continuous batching on a Transformers model: requests join at any step, and finished samples leave at once."""

import asyncio
import math
import re
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from transformers import AttentionInterface

from golf.compute.architecture import beyond_plain_attention, needs_eager_attention, rope_changes_at
from golf.compute.decoder_layers import DecoderLinear, prepare_layers
from golf.compute.prefix_cache import PrefixCache
from golf.compute.request import Request
from golf.core.errors import UserError

_ATTENTION = "golf_decoder"
_PREFILL_TOKENS = 1024  # prompts stop joining a step once they hold this many, which bounds its activations
_EXPERT_WEIGHT = re.compile(r"(.*\.experts)\.(\d+)\.(gate|up|down)_proj\.weight")


class Decoder:
    """Takes `model` over. The tokens of a step form one unpadded sequence, so each weight is read once.

    It computes on `device` in `dtype`. With `reuse_prefixes`, a CPU reads once what prompts start with. A model with
    more than plain attention runs a request at a time, on Transformers' own attention and cache.
    """

    def __init__(
        self,
        model: Any,
        stop_ids: Collection[int],
        max_samples: int = 64,
        device: torch.device | str | int = "cpu",
        dtype: torch.dtype = torch.float32,
        reuse_prefixes: bool = True,
    ):
        if is_plain := not beyond_plain_attention(model):
            AttentionInterface.register(_ATTENTION, _attend)
            model.set_attn_implementation(_ATTENTION)
        elif needs_eager_attention(model):
            model.set_attn_implementation("eager")
        self._device = torch.device(device)
        exact = is_plain and self._device.type == "cpu" and dtype != torch.float16
        prepare_layers(model.requires_grad_(False).eval(), dtype, exact)
        self._model = model
        self._logits = self._packed_logits if is_plain else self._logits_by_request
        self._offloaded = self._device.type != "cpu"
        self._prefixes = PrefixCache() if exact and reuse_prefixes else None
        self._stop_ids = stop_ids
        self._max_samples = max_samples
        self._waiting: deque[tuple[Request, asyncio.Future[None]]] = deque()
        self._running: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)  # keeps the event loop free, and torch on one pool of threads
        self.between_tokens = asyncio.Lock()  # whoever holds it may load weights, though requests are under way

    async def decode(self, request: Request) -> None:
        """Fills in the request's continuations."""
        parts = request.parts() if self._device.type == "cpu" else [request]  # each holds the prompt's cache
        finished = [asyncio.get_running_loop().create_future() for _ in parts]
        self._waiting.extend(zip(parts, finished, strict=True))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        await asyncio.gather(*finished)

    def load_weights(self, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        """May share the given tensors, which then must not change while a request runs."""
        self._to_device()
        self._forget_prefixes()
        for name, weight in weights:
            path, _, attribute = name.rpartition(".")
            if (slot := self._expert_slot(name)) is not None:
                slot.copy_(weight)
            elif isinstance(module := self._model.get_submodule(path), DecoderLinear) and attribute == "weight":
                module.load(weight)
            else:
                held = getattr(module, attribute)
                held.data = weight.detach().to(held.device, held.dtype)

    def drop_weights(self) -> None:
        """Frees the linear layers' weights until the next `load_weights`."""
        self._forget_prefixes()
        for module in self._model.modules():
            if isinstance(module, DecoderLinear):
                module.drop()

    def offload(self) -> None:
        """Leaves the GPU to the trainer, until the next request or new weights."""
        if self._device.type != "cpu":
            self._model.to("cpu")
            self._offloaded = True
            torch.cuda.empty_cache()

    def set_adapter(self, layer: str, down: torch.Tensor, up: torch.Tensor) -> None:
        if not isinstance(module := self._model.get_submodule(layer), DecoderLinear):
            raise UserError(f"our sampler takes LoRA on linear layers only, and {layer} is none. Use vLLM on a GPU.")
        module.set_adapter(down, up)
        self._forget_prefixes()

    def _forget_prefixes(self) -> None:
        if self._prefixes:
            self._prefixes.clear()

    def _to_device(self) -> None:
        if self._offloaded:
            self._model.to(self._device)
            self._offloaded = False

    def _expert_slot(self, name: str) -> torch.Tensor | None:
        """Checkpoints and verl name each expert's weights, while Transformers keeps all experts in two tensors."""
        if not (found := _EXPERT_WEIGHT.fullmatch(name)):
            return None
        experts = self._model.get_submodule(found[1])
        if not hasattr(experts, "gate_up_proj"):
            return None
        gate, up = experts.gate_up_proj.chunk(2, dim=1)
        return {"gate": gate, "up": up, "down": experts.down_proj}[found[3]][int(found[2])]

    async def _run(self) -> None:
        active: dict[Request, asyncio.Future[None]] = {}
        while self._admit(active):
            try:
                async with self.between_tokens:
                    await asyncio.get_running_loop().run_in_executor(self._thread, self._step, list(active))
            except Exception as error:
                self._forget_prefixes()  # some may lack their later layers
                for finished in active.values():
                    if not finished.cancelled():
                        finished.set_exception(error)
            for request, finished in list(active.items()):
                if not finished.done() and not request.live:
                    finished.set_result(None)
                if finished.done():
                    del active[request]

    def _admit(self, active: dict[Request, asyncio.Future[None]]) -> bool:
        # A finished sample keeps its cache until its request ends, and on a GPU memory is the limit.
        samples = sum(len(request.live if self._device.type == "cpu" else request.continuations) for request in active)
        prefill = 0
        while self._waiting and samples < self._max_samples and prefill < _PREFILL_TOKENS:
            request, finished = self._waiting.popleft()
            active[request] = finished
            samples += len(request.live)
            prefill += len(request.prompt)
        return bool(active)

    def _step(self, requests: Sequence[Request]) -> None:
        self._to_device()
        with torch.inference_mode():
            logits = iter(self._logits([context for request in requests for context in request.contexts]))
            for request in requests:
                request.advance([next(logits).float() for _ in request.contexts], self._stop_ids)

    def _logits_by_request(self, requests: Sequence[Request]) -> Iterable[torch.Tensor]:
        """A finished sample stays in its request's batch, since not every kind of cache can drop a row."""
        for request in requests:
            samples, drawn = request.continuations, len(request.continuations[request.live[0]].tokens)
            if (past := request.past) is None:
                rows = [[*request.prompt, *one.tokens, *[0] * (drawn - len(one.tokens))] for one in samples]
            else:
                rows = [one.tokens[-1:] for one in samples]
            output = self._model(input_ids=self._tensor(rows), past_key_values=past, use_cache=True, logits_to_keep=1)
            next_rope_differs = len(request.prompt) + drawn >= (rope_changes_at(self._model) or math.inf)
            request.past = None if next_rope_differs else output.get("past_key_values")
            yield output.logits[request.live, -1]

    def _packed_logits(self, requests: Sequence[Request]) -> Iterable[torch.Tensor]:
        tokens: list[int] = []
        positions: list[int] = []
        predictors: list[range] = []
        for request in requests:
            fed, at = request.next_inputs(self._prefixes)
            tokens += fed
            positions += at
            predictors.append(range(len(tokens) - (1 if request.prefilling else len(fed)), len(tokens)))
        logits = self._model(
            input_ids=self._tensor([tokens]),
            position_ids=self._tensor([positions]),
            logits_to_keep=self._tensor([index for indices in predictors for index in indices]),
            use_cache=False,
            requests=requests,
        ).logits[0]
        if self._prefixes and any(request.prefilling for request in requests):
            self._prefixes.trim()
        return logits.split([len(indices) for indices in predictors])

    def _tensor(self, values: Sequence[Any]) -> torch.Tensor:
        return torch.tensor(values, device=self._device)


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    requests: Sequence[Request],
    scaling: float | None = None,
    sliding_window: int | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    widths = [request.width for request in requests]
    parts = zip(requests, query[0].split(widths, 1), torch.cat([key, value]).split(widths, 2), strict=True)
    outputs = [
        request.attend(module.layer_idx, queries, fresh, scaling, sliding_window).transpose(0, 1)
        for request, queries, fresh in parts
    ]
    return torch.cat(outputs)[None], None
