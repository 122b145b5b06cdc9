"""Continuous batching on a Transformers model: requests join at any step, and finished samples leave at once."""

import asyncio
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from transformers import AttentionInterface

from golf.compute.decoder_layers import PackedLinear, prepare_layers
from golf.compute.request import Request
from golf.errors import UserError

_ATTENTION = "golf_decoder"
_PREFILL_TOKENS = 1024  # prompts stop joining a step once they hold this many, which bounds its activations


class Decoder:
    """Takes `model` over. The tokens of a step form one unpadded sequence, so each weight is read once."""

    def __init__(self, model: Any, stop_ids: Collection[int], max_samples: int = 64):
        layer_types = set(getattr(model.config, "layer_types", None) or ())
        capped = getattr(model.config, "attn_logit_softcapping", None)
        if capped or layer_types - {"full_attention", "sliding_attention"} or not model.is_backend_compatible():
            raise UserError(f"the CPU sampler cannot run {model.config.model_type} models. Use hardware=gpu.")
        AttentionInterface.register(_ATTENTION, _attend)
        model.set_attn_implementation(_ATTENTION)
        prepare_layers(model.requires_grad_(False).eval())
        self._model = model.float()
        self._stop_ids = stop_ids
        self._max_samples = max_samples
        self._waiting: deque[tuple[Request, asyncio.Future[None]]] = deque()
        self._running: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1)  # keeps the event loop free, and torch on one pool of threads

    async def decode(self, request: Request) -> None:
        """Fills in the request's continuations."""
        finished = asyncio.get_running_loop().create_future()
        self._waiting.append((request, finished))
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        await finished

    def load_weights(self, weights: Iterable[tuple[str, torch.Tensor]]) -> None:
        """Copies those of linear layers and shares the rest, which must not change while a request runs."""
        for name, weight in weights:
            path, _, attribute = name.rpartition(".")
            module = self._model.get_submodule(path)
            if isinstance(module, PackedLinear) and attribute == "weight":
                module.load(weight)
            else:
                getattr(module, attribute).data = weight.detach().float()

    def drop_weights(self) -> None:
        """Frees the copies until the next `load_weights`."""
        for module in self._model.modules():
            if isinstance(module, PackedLinear):
                module.drop()

    def set_adapter(self, layer: str, down: torch.Tensor, up: torch.Tensor) -> None:
        self._model.get_submodule(layer).adapter = (down, up)

    async def _run(self) -> None:
        active: dict[Request, asyncio.Future[None]] = {}
        while self._admit(active):
            try:
                await asyncio.get_running_loop().run_in_executor(self._thread, self._step, list(active))
            except Exception as error:
                for finished in active.values():
                    if not finished.cancelled():
                        finished.set_exception(error)
            for request, finished in list(active.items()):
                if not finished.done() and not request.live:
                    finished.set_result(None)
                if finished.done():
                    del active[request]

    def _admit(self, active: dict[Request, asyncio.Future[None]]) -> bool:
        samples = sum(len(request.live) for request in active)
        prefill = 0
        while self._waiting and samples < self._max_samples and prefill < _PREFILL_TOKENS:
            request, finished = self._waiting.popleft()
            active[request] = finished
            samples += len(request.live)
            prefill += len(request.prompt)
        return bool(active)

    @torch.inference_mode()
    def _step(self, requests: Sequence[Request]) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        predictors: list[range] = []
        for request in requests:
            fed, at = request.next_inputs()
            tokens += fed
            positions += at
            predictors.append(range(len(tokens) - (1 if request.prefilling else len(fed)), len(tokens)))
        logits = self._model(
            input_ids=torch.tensor([tokens]),
            position_ids=torch.tensor([positions]),
            logits_to_keep=torch.tensor([index for indices in predictors for index in indices]),
            use_cache=False,
            requests=requests,
        ).logits[0]
        for request, rows in zip(requests, logits.split([len(indices) for indices in predictors]), strict=True):
            request.advance(rows, self._stop_ids)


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
