"""Runs multi-turn episodes. Tokens are only appended, so each is trained in the context where it was sampled."""

import asyncio
from array import array
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace

from golf.core.seeds import derive_seed
from golf.core.types import Message, RewardPart, Sample, Sampler, Sampling, StopReason, TokenSampler
from golf.tools.calls import episode_text

#: Closes the turn that a prompt has opened for the model, where the environment must speak first. It carries no loss.
_READY = {"role": "assistant", "content": "Ready."}


class EnvironmentFailed(Exception):
    """The environment's own code failed, which says nothing about the model."""


@dataclass(frozen=True)
class Turn:
    """One turn of the model's, as an environment gets it."""

    message: Message
    truncated: bool
    is_last: bool  # the model will see no reply
    tokens_read: int  # both are 0 where the sampler gives no tokens
    tokens_written: int


async def _nothing() -> list:
    return []


@dataclass(frozen=True)
class Episode:
    """The environment's side of one episode. Each call may raise EnvironmentFailed."""

    #: Takes the conversation so far and its last turn, and returns the replies: none when the episode is over.
    respond: Callable[[list[Message], Turn], Awaitable[list[Message]]]
    opening: Callable[[], Awaitable[list[Message]]] = _nothing
    finish: Callable[[], Awaitable[list[RewardPart]]] = _nothing


@dataclass(frozen=True)
class EpisodeRules:
    max_turns: int
    turn_tokens: int
    read_turn: Callable[[str], Message]
    open_episode: Callable[[], AbstractAsyncContextManager[Episode]]
    opens_late: bool = False  # each episode has an opening of its own, which the prompt therefore cannot hold


async def rollout_episodes(
    sampler: Sampler, messages: Sequence[Message], n: int, sampling: Sampling, rules: EpisodeRules
) -> list[Sample]:
    """Samples `n` episodes. The first turns share one prefill. From then on, no episode waits for another.

    `sampling.max_tokens` bounds a whole episode, or each turn where the sampler gives no tokens to count.
    """
    first = replace(sampling, max_tokens=min(sampling.max_tokens, rules.turn_tokens))
    affinity = str(sampling.seed)
    prompt: list[int] = []
    if isinstance(sampler, TokenSampler):
        sampler.chat.check_calls(messages)
        prompt = sampler.chat.prompt_tokens(messages)
    first_turns: Sequence[Sample | None]
    if rules.opens_late:
        messages, first_turns = [*messages, _READY], [None] * n
    elif isinstance(sampler, TokenSampler):
        first_turns = await sampler.extend(prompt, n, first, affinity)
    else:
        first_turns = await sampler.sample(messages, n, first)

    async def episode(index: int, turn: Sample | None) -> Sample:
        history: list[Message] = []
        tokens, log_probs, mask = array("i"), array("f"), array("b")
        stop, error = StopReason.FINISHED, ""
        rewards: Sequence[RewardPart] = ()

        async def turn_after(replies: list[Message], number: int) -> Sample | None:
            """Returns None if there is no room. The replies are then left out: an episode ends on the model's token."""
            following = replace(first, seed=derive_seed(sampling.seed, index, number))
            if isinstance(sampler, TokenSampler):
                given = [] if tokens else sampler.chat.answer_tokens(_READY["content"], prompt)
                given += sampler.chat.reply_tokens((tokens or given)[-1], replies)
                if (room := sampling.max_tokens - len(tokens) - len(given)) < 1:
                    return None
                tokens.extend(given)
                log_probs.extend([0.0] * len(given))
                mask.extend([0] * len(given))
                following = replace(following, max_tokens=min(room, rules.turn_tokens))
                (sampled,) = await sampler.extend([*prompt, *tokens], 1, following, affinity)
            else:
                (sampled,) = await sampler.sample([*messages, *history, *replies], 1, following)
            history.extend(replies)
            return sampled

        try:
            async with rules.open_episode() as environment:
                if not (turn := turn or await turn_after(await environment.opening(), 0)):
                    raise EnvironmentFailed("The episode's opening is longer than the limit on a response's tokens.")
                for number in range(1, rules.max_turns + 1):
                    is_last = turn.truncated or number == rules.max_turns
                    read = len(prompt) + len(tokens)
                    said = Turn(rules.read_turn(turn.text), turn.truncated, is_last, read, len(turn.tokens))
                    history.append(said.message)
                    tokens.extend(turn.tokens)
                    log_probs.extend(turn.log_probs)
                    mask.extend([1] * len(turn.tokens))
                    stop = turn.stop
                    replies = await environment.respond([*messages, *history], said)
                    if is_last or not replies:
                        break
                    if not (following := await turn_after(replies, number)):
                        stop = StopReason.LENGTH
                        break
                    turn = following
                rewards = await environment.finish()
        except EnvironmentFailed as failure:
            error = str(failure)

        if not history or (len(history) == 1 and not rules.opens_late):
            return replace(turn or Sample(""), stop=stop, error=error, rewards=rewards)
        return Sample(episode_text(history), stop, tokens, log_probs, mask, history, error, rewards)

    return await asyncio.gather(*(episode(index, turn) for index, turn in enumerate(first_turns)))
