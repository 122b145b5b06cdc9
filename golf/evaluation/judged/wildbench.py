"""WildBench v2 (Lin et al. 2024, arXiv 2406.04770): real users' conversations, each with a checklist.

WB-Score takes one rating a prompt, and `task_macro` is the authors' weighted mean over five groups of tasks. WB-Reward
takes one game, in a fixed random order, which counts 100, 50, 0, -50 or -100. `with_length_penalty` makes a slight win
a tie if the winner is over 500 characters longer.

Files, from allenai/WildBench: v2/test-00000-of-00001.parquet on the hub, and the prompts eval_template.score.v2.md and
eval_template.pairwise.v2.md on GitHub.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from golf.core.estimates import mean
from golf.core.types import DataRow
from golf.data.reading import read_rows
from golf.evaluation.judged import asking
from golf.evaluation.judged.benchmark import Benchmark, Item, JudgedItem, bootstrap_mean, means_by_name
from golf.evaluation.judged.files import Checkout, published_layout, text_at
from golf.judging.case import transcript
from golf.judging.judge import Question

HUB_ID = "allenai/WildBench:v2:test"
FILE = "v2/test-00000-of-00001.parquet"

#: The leaderboard's five groups of tasks: each one's weight and tags.
_GROUPS = {
    "Coding & Debugging": (1.25, {"Coding & Debugging"}),
    "Planning & Reasoning": (1.25, {"Planning", "Reasoning"}),
    "Math & Data Analysis": (1.0, {"Math", "Data Analysis"}),
    "Information/Advice seeking": (0.75, {"Information seeking", "Advice seeking"}),
    "Creative Tasks": (0.5, {"Creative Writing", "Editing", "Brainstorming", "Role playing", "Others"}),
}
_READ_SCORE = asking.last_match(r'"score"\s{0,4}:\s{0,4}"?(\d{1,3}(?:\.\d{1,2})?)', asking.one_to_ten)
_READ_CHOICE = asking.last_match(
    r'"choice"\s{0,4}:\s{0,4}"([AB+=]{2,3})"', {"A++": 2, "A+": 1, "A=B": 0, "B+": -1, "B++": -2}.get
)
_LENGTH_MARGIN = 500  # characters


class WildBench(Benchmark):
    metric = "WB-Score: (mean rating - 5) x 20"
    departures = "The judge sees every text in full."
    template = "evaluation/eval_template.score.v2.md"
    placeholders: tuple[str, ...] = ("model_output",)
    baselines: tuple[str, ...] = ()

    def __init__(self, files: Checkout | None, prompts: Checkout | None) -> None:
        self._official = prompts and prompts.template(self.template, "user_query", *self.placeholders)
        self.items = [self._item(row) for row in read_rows(str(files.get(FILE)) if files else HUB_ID)]

    def questions(self, item: Item, answers: Sequence[str]) -> list[Question]:
        if self._official:
            prompt = asking.fill(self._official, _values(item) | {"model_output": answers[0]})
            return [asking.question(prompt, _READ_SCORE)]
        return [asking.rating(_conversation(item), answers[0], item.extra["checklist"])]

    def aggregate(self, results: Sequence[JudgedItem]) -> dict[str, Any]:
        scored = [result for result in results if result.verdicts[0] is not None]
        return wb_score([result.verdicts[0] for result in scored]) | _by_task(
            # The authors leave empty answers out of the groups, though not out of the mean.
            [(result.item, (result.verdicts[0] - 5) * 20) for result in scored if result.answers[0]]
        )

    def _item(self, row: DataRow) -> Item:
        fields = row.fields
        with published_layout(row.origin):
            *history, last = (
                {"role": text_at(message, "role"), "content": text_at(message, "content")}
                for message in fields["conversation_input"]
            )
            tag = text_at(fields, "primary_tag")
            extra = {
                "checklist": "".join(f"- {point}\n" for point in fields["checklist"]),
                "tags": {tag, *(fields.get("secondary_tags") or ())},
            }
            references = [text_at(fields, "references", model) for model in self.baselines]
            return Item(text_at(fields, "session_id"), tag, [last["content"]], history, references, extra)


class WildBenchReward(WildBench):
    metric = "WB-Reward against gpt-4, from -100 to 100"
    departures = "The baseline is the data set's own gpt-4 answer, not the leaderboard's three models."
    template = "evaluation/eval_template.pairwise.v2.md"
    placeholders = ("candidate_A", "candidate_B")
    baselines = ("gpt-4",)

    def questions(self, item: Item, answers: Sequence[str]) -> list[Question]:
        first, second = (answers[0], item.references[0])[:: item.side]
        if self._official:
            prompt = asking.fill(self._official, _values(item) | {"candidate_A": first, "candidate_B": second})
            return [asking.question(prompt, _READ_CHOICE)]
        return [asking.comparison(_conversation(item), first, second, item.extra["checklist"])]

    def aggregate(self, results: Sequence[JudgedItem]) -> dict[str, Any]:
        rewards, penalised = [], []
        for result in results:
            if result.verdicts[0] is not None:
                margin = result.verdicts[0] * result.item.side
                longer_by = len(result.answers[0]) - len(result.item.references[0])
                won_by_length = abs(margin) == 1 and margin * longer_by > _LENGTH_MARGIN
                rewards.append((result.item, 50.0 * margin))
                penalised.append(0.0 if won_by_length else 50.0 * margin)
        summary = bootstrap_mean([reward] for _, reward in rewards)
        return summary | {"with_length_penalty": mean(penalised)} | _by_task(rewards)


def wb_score(ratings: Sequence[float]) -> dict[str, Any]:
    """`mean_rating` and `adjusted_score` are the `score` and `adjusted_score` of the authors' result files."""
    summary = bootstrap_mean([(rating - 5) * 20] for rating in ratings)
    average = mean(ratings)
    return summary | {"mean_rating": average, "adjusted_score": None if average is None else (average - 5) * 2}


def _by_task(scores: Sequence[tuple[Item, float]]) -> dict[str, Any]:
    groups = means_by_name(
        (name, score) for item, score in scores for name, (_, tags) in _GROUPS.items() if tags & item.extra["tags"]
    )
    weights = [_GROUPS[name][0] for name in groups]
    weighted = [weight * score for weight, score in zip(weights, groups.values(), strict=True)]
    return {"task_macro": fmean(weighted) / fmean(weights) if groups else None, "categories": groups}


def _conversation(item: Item) -> str:
    return transcript([*item.history, {"role": "user", "content": item.turns[0]}])


def _values(item: Item) -> dict[str, str]:
    history = "".join(f"{message['role'].upper()}: {message['content']}\n\n" for message in item.history)
    return {"history": history, "user_query": item.turns[0], "checklist": item.extra["checklist"]}
