"""Supervised fine-tuning, which `golf sft` runs."""

from dataclasses import dataclass, replace

from golf.core.chat_format import ChatFormat
from golf.core.types import Problem, Sample, StopReason, Verdict
from golf.data.conversations import Conversation
from golf.method.algorithm import Algorithm
from golf.method.records import Group, Round, Row
from golf.method.rollouts import Rollouts


@dataclass
class Supervised(Algorithm):
    """Imitates the target turns of a conversation, which is the problem's ground truth. It samples nothing."""

    max_length: int = 1024  # tokens of a prompt and an answer together

    async def run(self, problem: Problem, rollouts: Rollouts) -> Group:
        chat = rollouts.chat
        rows, is_cut = self.rows_of(problem.ground_truth, chat, rollouts.settings.sampling.max_tokens)
        stop = StopReason.LENGTH if is_cut else StopReason.FINISHED
        shown = [Sample(chat.tokenizer.decode(list(row.tokens)), stop, row.tokens, mask=row.mask) for row in rows]
        prompt = chat.prompt_tokens(problem.messages)
        given = Round(problem.messages, prompt, shown, [Verdict(1.0, True, "")] * len(shown), origin="demonstration")
        return Group(problem, given, rows=[replace(row, source=index) for index, row in enumerate(rows)])

    def rows_of(self, conversation: Conversation, chat: ChatFormat, max_tokens: int) -> tuple[list[Row], bool]:
        """Returns the rows, and whether the limits cut anything off.

        Each turn follows the prompt that the model would get there. Turns share a row where the template only appends.
        """
        rows: list[Row] = []
        is_cut = False
        for place in conversation.targets:
            prompt, answer = chat.turn_tokens(conversation.messages[:place], conversation.messages[place])
            if (room := min(self.max_length - len(prompt), max_tokens)) < 1:
                return rows, True
            # A cut answer loses its end token too, or it would teach the model to stop in mid-sentence.
            is_cut, answer = is_cut or len(answer) > room, answer[:room]
            mask = [1] * len(answer)
            if rows and prompt[: len(said := [*rows[-1].prompt, *rows[-1].tokens])] == said:
                last, between = rows.pop(), prompt[len(said) :]
                prompt, answer = list(last.prompt), [*last.tokens, *between, *answer]
                mask = [*last.mask, *[0] * len(between), *mask]
            rows.append(Row(prompt, answer, 1.0, mask=mask, loss="likelihood", origin="demonstration"))
        return rows, is_cut

    def most_samples(self, n: int) -> tuple[int, int]:
        return 0, 0

    @property
    def validates_by_loss(self) -> bool:
        return True

    @property
    def reads_critiques(self) -> bool:
        return False

    def __post_init__(self) -> None:
        self._require(self.max_length > 1, "max_length", "must be 2 or more")
