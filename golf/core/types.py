"""The records and protocols that every layer shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from golf.core.reasoning import Reply, split_reply
from golf.core.tool_calls import Call, native_calls

if TYPE_CHECKING:
    from golf.core.chat_format import ChatFormat

#: `role` and `content`, with `tool_calls` and `reasoning_content` as chat templates take them.
Message = dict[str, Any]
#: What any one message may say of its whole conversation: the schemas of its tools, and the text that opens the reply.
ANNOTATIONS = ("tools", "prefill")


def annotation_of(messages: Sequence[Message], name: str) -> Any:
    return next((message[name] for message in messages if message.get(name)), None)


@dataclass(frozen=True)
class DataRow:
    """One row of a data file, as plain Python values."""

    fields: Mapping[str, Any]
    origin: str  # "train.jsonl, row 3", for error messages


class Tone(Enum):
    PRAISE = "praise"
    COMPLAINT = "complaint"
    NEUTRAL = "neutral"
    UNREAD = "unread"  # there are words, and no model has read them yet


@dataclass(frozen=True)
class LoggedReply:
    """A reply that was once sent, and what a user or reviewer said about it."""

    text: str
    feedback: str
    tone: Tone
    correction: str = ""  # the right reply, where the log states it
    is_next_message: bool = False  # the feedback is only how the conversation went on

    @property
    def complaint(self) -> str:
        """What was said against the reply. A comment that nobody has read may be that, and costs only a try."""
        is_comment = self.tone is Tone.UNREAD and not self.is_next_message
        return self.feedback.strip() if self.tone is Tone.COMPLAINT or is_comment else ""


@dataclass(frozen=True)
class Progress:
    """How far training has come, under the names of TRL's `trainer_state`. Outside training, it has not begun."""

    global_step: int = 0  # steps that are done
    max_steps: int = 1
    epoch: float = 0.0
    num_train_epochs: int = 1


@dataclass(frozen=True)
class Problem:
    """A checked row. It is sent between processes, so it must pickle."""

    task: str  # the name of the task that grades it
    data_source: str
    messages: Sequence[Message]
    ground_truth: Any  # in whatever form the task finds useful
    row: DataRow
    multi_turn: bool = False  # an environment may reply to the model's turns
    logged: LoggedReply | None = None  # under task=feedback
    progress: Progress = field(default=Progress(), compare=False, repr=False, kw_only=True)


class StopReason(Enum):
    FINISHED = "finished"
    LENGTH = "length"
    FILTERED = "filtered"  # a server's content filter ended it, or its model refused


@dataclass(frozen=True)
class RewardPart:
    """One named score from an environment that grades an episode as it ends. With no weight, it is only watched."""

    name: str
    score: float
    weight: float = 1.0
    critique: str = ""


@dataclass(frozen=True)
class Sample:
    """One answer, or one episode of several turns. Training needs its tokens and their log-probs; grading does not."""

    text: str  # all of it, with any reasoning
    stop: StopReason = StopReason.FINISHED
    tokens: Sequence[int] = ()
    log_probs: Sequence[float] = ()  # 0 for an environment's tokens
    mask: Sequence[int] = ()  # for each token, 1 if the model wrote it; empty means that it wrote them all
    messages: Sequence[Message] = ()  # an episode's new messages, which `text` spells out; empty for one turn
    error: str = ""  # why the environment broke the episode off
    rewards: Sequence[RewardPart] = ()  # from an environment that keeps its own score

    @cached_property
    def reply(self) -> Reply:
        return split_reply(self.text)

    @property
    def answer(self) -> str:
        """What is graded: the text without its reasoning. It is empty if the model never stopped reasoning."""
        return self.reply.answer

    @property
    def reasoning(self) -> str:
        return self.reply.reasoning

    @property
    def tool_calls(self) -> list[Call]:
        """The name and arguments of each native call in one turn's answer. A broken call raises ValueError."""
        return native_calls(self.text)[1]

    @property
    def written(self) -> int:
        """The number of tokens that the model wrote."""
        return sum(self.mask) if self.mask else len(self.tokens)

    @property
    def turns(self) -> list[str]:
        """What the model said in each of its turns."""
        return [message["content"] for message in self.messages if message["role"] == "assistant"] or [self.text]

    @property
    def truncated(self) -> bool:
        return self.stop is not StopReason.FINISHED

    def place_in_text(self, offset: int | None) -> int | None:
        """Turns an offset in `answer` into one in `text`, which may have reasoning before it."""
        if offset is None or not self.answer:
            return None
        rest = self.answer[offset:]
        start = self.text.rfind(rest) if rest else len(self.text)
        return None if start < 0 else start

    @property
    def turn_starts(self) -> list[int]:
        """The offset in `text` of each of the model's turns."""
        starts, position = [], 0
        for message in self.messages:
            heading = f"{message['role'].capitalize()}: " if len(self.messages) > 1 else ""
            position = self.text.find(heading, position) + len(heading)
            starts += [position] * (message["role"] == "assistant")
            position += len(message["content"].strip())
        return starts or [0]

    @property
    def turn_spans(self) -> list[tuple[int, int]]:
        """Where each of the model's turns starts and ends among `tokens`."""
        mask = [0, *(self.mask or [1] * len(self.tokens)), 0]
        edges = [index for index, (before, after) in enumerate(pairwise(mask)) if before != after]
        return list(zip(edges[::2], edges[1::2], strict=True))


@dataclass(frozen=True)
class Verdict:
    """A grader's result for one answer: its reward, whether it counts as solved, and written feedback."""

    score: float
    passed: bool
    critique: str
    parts: Mapping[str, float] = field(default_factory=dict)  # each gets a curve of its own
    fault_at: int | None = None  # its first fault's offset in the sample's `text`, or its end if more should follow
    correction: str = ""  # a whole right answer
    score_only: bool = field(default=False, kw_only=True, compare=False)  # the critique only restates the score
    provisional: bool = field(default=False, kw_only=True, compare=False)  # the critique stands until a judge's comes

    @property
    def feedback(self) -> str:
        """The critique, or nothing if it says no more than the score."""
        return "" if self.score_only else self.critique.strip()


@dataclass(frozen=True)
class NoVerdict:
    """The grader could not decide, which is never the same as a wrong answer."""

    error: str


class NotApplicable(NoVerdict):
    """Nothing is broken, but the answer has no score, as when every reward function returns None."""


class Unjudgeable(NoVerdict):
    """The grader works, but this answer made it fail. It has no score, and ranks last so that it gains nothing."""


Grade = Verdict | NoVerdict


@dataclass(frozen=True)
class Sampling:
    """The sampling parameters of one request."""

    max_tokens: int
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int = -1  # -1 keeps every token
    seed: int = 0  # of the whole request; each sample derives its own
    stop: tuple[str, ...] = ()  # a sample also finishes with the token that completes one of these, and keeps it


@dataclass(frozen=True)
class GuidedSampling(Sampling):
    """Samples from `log q + strength * (log q - log c)`, where c is the model's distribution after another prompt."""

    contrast: tuple[int, ...] = ()  # that prompt's tokens
    strength: float = 0.0


@dataclass(frozen=True)
class ResumedSampling(Sampling):
    """Goes on from the start of an earlier answer. Each sample holds those tokens, and `max_tokens` counts them."""

    kept: tuple[int, ...] = ()
    bias: Mapping[int, float] = field(default_factory=dict)  # added to the logits of the token right after `kept`
    later_bias: Mapping[int, float] = field(default_factory=dict)  # likewise, of every token after that one


class Sampler(Protocol):
    """A source of model answers: verl's rollout servers in training, or a local model or an endpoint in evaluation.

    To write your own, give a class this one method. It needs no base class:

        class Echo:
            async def sample(self, messages, n, sampling):
                return [Sample(messages[-1]["content"])] * n

    Many calls run at once on one event loop, so it must not block. Text is enough to grade an answer. To train on it,
    a sample also needs its tokens and their log-probs: see `TokenSampler`.
    """

    async def sample(self, messages: Sequence[Message], n: int, sampling: Sampling) -> list[Sample]:
        """Returns `n` answers, independent of each other and the same for the same `sampling.seed`.

        One that reached `sampling.max_tokens` has `stop=StopReason.LENGTH`. A failure raises; it is no empty answer.
        """
        ...


@runtime_checkable
class TokenSampler(Sampler, Protocol):
    """A sampler that takes and returns tokens. `golf.sampling.base.BaseTokenSampler` leaves one method to write."""

    chat: "ChatFormat"

    async def extend(self, prompt: Sequence[int], n: int, sampling: Sampling, affinity: str = "") -> list[Sample]:
        """Continues exactly these tokens. Calls with one `affinity` share a prefix, so they go to the same cache."""
        ...


class ScoringSampler(Sampler, Protocol):
    """A sampler that can also say how likely a given answer is."""

    async def score(self, messages: Sequence[Message], continuations: Sequence[str]) -> list[float]:
        """Returns the log-probability that the answer begins with each continuation.

        If the last message is the assistant's, the continuations extend it.
        """
        ...
