"""What a judge is shown, and what it gives back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from golf.core.types import Message


@dataclass(frozen=True)
class Case:
    """One answer to be judged, with all that the judge may see beside it."""

    conversation: str
    answer: str
    reference: str = ""
    rubric: str = ""
    feedback: str = ""  # from another grader

    @property
    def mark(self) -> str:
        """A hash that tags the prompt's sections and the verdict. No answer can contain it, and it is cacheable."""
        return hashlib.sha256(ascii(self).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Judgment:
    value: float  # a rating from 1 to 10; or 1, 0.5 and 0 for a win, a tie and a loss
    critique: str = ""


class JudgeFailed(RuntimeError):
    """The judge gave no usable reply to one request. A lasting failure would meet the same request again."""

    def __init__(self, reason: str, is_lasting: bool = False) -> None:
        super().__init__(reason)
        self.is_lasting = is_lasting

    def __str__(self) -> str:
        return f"The judge failed: {self.args[0]}."


def transcript(messages: Sequence[Message]) -> str:
    """Writes a conversation as one text."""
    if len(messages) == 1:
        return messages[0]["content"]
    return "\n\n".join(f"{message['role'].capitalize()}: {message['content']}" for message in messages)
