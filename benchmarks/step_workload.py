"""The prompts and the reward of benchmarks/step.py. The reward ignores the text, so all get the same mix."""

import zlib
from collections import Counter

GROUP = 8
NEW_TOKENS = 48

# About 60 tokens each, as GSM8K's are.
QUESTIONS = (
    "A library lends 48 books on Monday and half as many on Tuesday. On Wednesday it lends 15 more than on Monday and "
    "Tuesday together, and 20 books come back. How many books are still out on Wednesday evening? Work step by step.",
    "Noor earns 14 dollars an hour and works 6 hours a day, 4 days a week. She saves a quarter of her pay for a "
    "bicycle that costs 420 dollars. How many weeks must she work before she can buy the bicycle? Work step by step.",
    "A farm has 36 hens, and each lays 5 eggs a week. The farmer keeps 12 eggs and sells the rest in boxes of 6 for 3 "
    "dollars a box. Feed costs 25 dollars a week. What is the farm's profit over 4 weeks? Work step by step.",
)

_graded: Counter[int] = Counter()


def rows(passes: tuple[int, ...], steps: int) -> list[dict[str, object]]:
    """A warm-up step on short prompts, then `steps` steps in which `passes` of each group's attempts pass."""
    warm_up = [("Count to thirty.", GROUP - 1)] * len(QUESTIONS)
    questions = warm_up + list(zip(QUESTIONS, passes, strict=True)) * steps
    return [
        {"prompt": [{"role": "user", "content": question}], "passes": count, "number": number}
        for number, (question, count) in enumerate(questions)
    ]


def reward(prompt: object, response: str, row: dict[str, int]) -> tuple[float, str]:
    """Half of all refinements pass.

    Failures score 0 or 0.1. So an all-fail group trains, as it does when a scaffold is injected, although answers
    this short are nearly all cut off and could not be scaffolds.
    """
    round_number, index = divmod(_graded[row["number"]], GROUP)
    _graded[row["number"]] += 1
    if index < (GROUP // 2 if round_number else row["passes"]):
        return 1.0, "Correct."
    return index % 2 / 10, "That is wrong. The correct answer is 72."


def compute_score(data_source: str, solution_str: str, ground_truth: str, extra_info: object = None) -> float:
    """The reward on a GPU. It keeps no count, since verl grades in several processes."""
    bits = zlib.crc32(solution_str.encode())
    return 1.0 if ground_truth == "half" and bits % 2 else bits // 2 % 2 / 10
