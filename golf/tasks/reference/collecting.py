"""Asks an endpoint for the references that a row lacks."""

from dataclasses import replace

from golf.core.concurrency import finish_all
from golf.core.errors import GraderDown
from golf.core.types import Sampling
from golf.sampling.connection import EndpointDown, RequestFailed
from golf.sampling.endpoint import EndpointSampler
from golf.tasks.reference.answer import answer_of
from golf.tasks.reference.rows import MAX_CHARACTERS, Example
from golf.tasks.reference.settings import CollectSettings


class PromptFailed(RuntimeError):
    """The endpoint works, but one prompt got no reference or no score."""


class Collector:
    """Asks each reference model for its answer. Every reply is cached on disk as it arrives."""

    def __init__(self, settings: CollectSettings) -> None:
        self._settings = settings
        self._samplers: dict[str, EndpointSampler] = {}

    async def check(self, model: str) -> None:
        try:
            await self._sampler(model).check(Sampling(self._settings.max_tokens, self._settings.temperature))
        except EndpointDown as error:
            raise self._down(model, error) from None

    async def complete(self, example: Example) -> Example:
        """Adds the missing references. Raises PromptFailed, or GraderDown if the endpoint fails altogether."""
        if not example.missing:
            return example
        texts = await finish_all(self._reference(model, example) for model in example.missing)
        return replace(example, references=[*example.references, *zip(example.missing, texts, strict=True)], missing=())

    async def close(self) -> None:
        samplers, self._samplers = self._samplers, {}
        await finish_all(sampler.close() for sampler in samplers.values())

    async def _reference(self, model: str, example: Example) -> str:
        sampling = Sampling(self._settings.max_tokens, self._settings.temperature)
        try:
            (reply,) = await self._sampler(model).sample(example.messages, 1, sampling)
        except EndpointDown as error:
            raise self._down(model, error) from None
        except RequestFailed as error:
            raise PromptFailed(f"{example.origin}: no reference from {model}: {error}.") from None
        if reply.truncated or not (text := answer_of(reply.answer[:MAX_CHARACTERS])):
            raise PromptFailed(
                f"{example.origin}: {model} gave no whole answer. Raise tasks.reference.collect.max_tokens."
            )
        return text

    def _sampler(self, model: str) -> EndpointSampler:
        if model not in self._samplers:
            self._samplers[model] = EndpointSampler.configured(model, self._settings)
        return self._samplers[model]

    def _down(self, model: str, error: EndpointDown) -> GraderDown:
        return GraderDown(
            f"Cannot collect references from {model}: {error}. Those collected so far are kept in "
            f"{self._settings.cache_dir}. Check the server, OPENAI_BASE_URL and OPENAI_API_KEY, "
            "then go on with tasks.reference.collect.reuse=true, which in `golf data` is --set collect.reuse=true."
        )
