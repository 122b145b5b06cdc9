"""The model that answers. A trainer needs the very tokens that were sampled, so we ask the server for them."""

import logging
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from golf.atropos.settings import ServerSettings, Settings
from golf.chat_format import ChatFormat
from golf.endpoint.connection import Address, Connection, EndpointDown, RequestFailed, Unreachable
from golf.endpoint.sampler import EndpointSampler
from golf.errors import RunFailed, UserError
from golf.evaluation.models import open_model
from golf.types import Message, Sample, Sampler, Sampling

logger = logging.getLogger(__name__)
_LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_RETRIES = 6  # about 20 s of waiting, which outlasts a pause for new weights
_GREETING = [{"role": "user", "content": "Say hello."}]


@dataclass(frozen=True)
class Policy:
    sampler: Sampler
    chat: ChatFormat


class TokenRoutes(Connection):
    """The routes that take and return token ids. Each method returns every answer's text, tokens and log-probs."""

    async def completions(self, model: str, prompt: list[int], options: dict[str, Any]) -> list[tuple[Any, Any, Any]]:
        request = {**options, "model": model, "prompt": prompt, "return_token_ids": True}
        reply = await self._json(self._post(f"{self.url}/completions", request))
        try:
            return [(one["text"], one["token_ids"], one["logprobs"]["token_logprobs"]) for one in reply["choices"]]
        except (LookupError, TypeError):
            raise RequestFailed(f"{self.name} returned no token ids and log-probs") from None

    async def generate(self, model: str, prompt: list[int], options: dict[str, Any]) -> list[tuple[Any, Any, Any]]:
        """Each place of an answer lists a few log-probs by token, the sampled token's among them."""
        request = {**options, "prompt": {"prompt_token_ids": prompt}}
        reply = await self._json(self._post(f"{self.url.removesuffix('/v1')}/generate", request))
        try:
            return [
                (text, tokens, [place[0][str(token)] for token, place in zip(tokens, places, strict=True)])
                for text, tokens, places in zip(reply["text"], reply["token_ids"], reply["logprobs"], strict=True)
            ]
        except (LookupError, TypeError, ValueError):
            raise RequestFailed(f"{self.name} returned no token ids and log-probs") from None

    async def _post(self, url: str, body: dict[str, Any]) -> Any:
        return SimpleNamespace(content=await self._client.post(url, body=body, cast_to=bytes))


class ServerSampler:
    """A TokenSampler on an inference server."""

    def __init__(self, routes: TokenRoutes, server_type: str, model: str, chat: ChatFormat):
        self._route = routes.generate if server_type == "vllm" else routes.completions
        self._name, self._model = routes.name, model
        self.chat = chat
        self._vocabulary = len(chat.tokenizer)

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        return await self.extend(self.chat.prompt_tokens(messages), n, sampling)

    async def extend(self, prompt: Sequence[int], n: int, sampling: Sampling, affinity: str = "") -> list[Sample]:
        answers = await self._route(self._model, list(prompt), self._options(n, sampling))
        if len(answers) != n or not all(_is_whole(tokens, log_probs) for _, tokens, log_probs in answers):
            raise RequestFailed(f"{self._name} did not return {n} answers with a log-prob for each token")
        return [self.chat.sample(tokens, log_probs, sampling.stop) for _, tokens, log_probs in answers]

    async def check(self) -> None:
        """With the wrong tokenizer every id would mean something else to the trainer, and nothing else would fail."""
        options = self._options(1, Sampling(max_tokens=8, temperature=0))
        match await self._route(self._model, self.chat.prompt_tokens(_GREETING), options):
            case [(str(text), tokens, log_probs)] if _is_whole(tokens, log_probs):
                ours = self.chat.sample(tokens, log_probs).text.replace("\ufffd", "")
                if max(tokens) >= self._vocabulary or "".join(ours.split()) not in "".join(text.split()):
                    raise UserError(f"{self._name} uses another tokenizer. Set --env.tokenizer_name to its model's.")
            case _:
                raise RequestFailed(f"{self._name} returned no token ids and log-probs")

    def _options(self, n: int, sampling: Sampling) -> dict[str, Any]:
        # Whatever is left out, vLLM takes from the model's generation config, which often narrows the sampling.
        return {
            "n": n,
            "max_tokens": sampling.max_tokens,
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "top_k": sampling.top_k,
            "repetition_penalty": 1.0,
            "seed": sampling.seed % 2**31,
            "logprobs": 0,  # the sampled token's alone
            "stop_token_ids": sorted(self.chat.stop_ids),
            "stop": list(sampling.stop),
        }


@asynccontextmanager
async def open_policy(settings: Settings, may_load: bool) -> AsyncIterator[Policy]:
    env, server = settings.env, settings.openai
    if address := _address(server):
        async with AsyncExitStack() as closing:
            try:
                policy = await _served(settings, address, closing)
            except RequestFailed as error:
                raise RunFailed(f"Cannot sample: {error}. Check the inference server and --openai.*.") from None
            yield policy
    elif may_load:
        name = server.model_name or env.tokenizer_name or _LOCAL_MODEL
        logger.info("no server is named, so %s is loaded here", name)
        async with open_model(name, thinking=env.thinking_mode) as model:
            if model.chat is None:
                raise UserError("Name the endpoint with --openai.base_url.")
            yield Policy(model.sampler, model.chat)
    else:
        raise UserError("Name the inference server that the trainer updates: --openai.base_url http://HOST:PORT/v1.")


def _address(server: ServerSettings) -> Address | None:
    """The variables may belong to a judge, whose key must not go to another server."""
    if server.base_url:
        return Address(server.base_url, server.api_key or "")
    usual = Address.from_environment()
    return Address(usual.url, server.api_key or usual.key) if usual.url else None


async def _served(settings: Settings, address: Address, closing: AsyncExitStack) -> Policy:
    env, server = settings.env, settings.openai
    try:
        routes = TokenRoutes(address, server.timeout, _RETRIES)
    except UserError as error:
        raise UserError(f"--openai.base_url or --openai.api_key: {error}") from None
    closing.push_async_callback(routes.close)
    texts = EndpointSampler(server.model_name, address=address, timeout=server.timeout, retries=_RETRIES)
    closing.push_async_callback(texts.close)
    model = await texts.model()
    chat = ChatFormat.load(env.tokenizer_name or model, {"enable_thinking": env.thinking_mode})
    logger.info("sampling from %s at %s", model, routes.name)
    sampler = ServerSampler(routes, server.server_type, model, chat)
    try:
        await sampler.check()
    except RequestFailed as error:
        if isinstance(error, EndpointDown | Unreachable):
            raise
        if server.server_type == "vllm":
            raise UserError(f"/generate failed: {error}. For `vllm serve`, use --openai.server_type openai.") from None
        await texts.sample(_GREETING, 1, Sampling(max_tokens=8, temperature=0))
        logger.warning(
            "/completions gives no tokens (%s), so the chat route's text is tokenised here. Those tokens can differ "
            "from the sampled ones, and groups carry no inference_logprobs.",
            error,
        )
        return Policy(texts, chat)
    return Policy(sampler, chat)


def _is_whole(tokens: Any, log_probs: Any) -> bool:
    return (
        isinstance(tokens, list)
        and isinstance(log_probs, list)
        and 0 < len(tokens) == len(log_probs)
        and all(type(token) is int and 0 <= token < 2**31 for token in tokens)
        and all(type(value) in (int, float) and -math.inf < value < 1 for value in log_probs)
    )
