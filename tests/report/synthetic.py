"""Runs made of invented answers, but written by the trainer's own recording code."""

import random
from dataclasses import replace

from golf.core.types import DataRow, NoVerdict, Problem, Sample, StopReason, Verdict
from golf.evaluation.token_counts import counting_format
from golf.method.algorithms import Golf
from golf.method.metrics import group_metrics
from golf.method.recording import group_record
from golf.method.records import Group, Round, Scaffold
from golf.run.folder import RunFolder
from golf.run.manifest import Identity
from tests.support.prompts import refinement_messages


def played(scores, text="an answer", stop=StopReason.FINISHED, prompt="What is 6 x 7?", messages=()):
    """A score of None is a grader's failure."""
    samples = [Sample(text, stop, [1, 2], [-0.5, -0.5], messages=messages) for _ in scores]
    grades = [NoVerdict("timed out") if s is None else Verdict(s, s == 1, "" if s else "It is 42.") for s in scores]
    return Round([{"role": "user", "content": prompt}], [0], samples, grades)


def group(attempts, refinements=None, source="math", **options):
    first = played(attempts, **options)
    made = Group(Problem("math", source, first.messages, "42", DataRow({}, "train.jsonl, line 1")), first)
    if refinements:
        made.refinements = played(refinements, **options | {"prompt": "Here is feedback. Try again."})
        if made.all_failed and 1 in refinements:
            chosen = refinements.index(1)
            made.scaffolds = {len(attempts) - 1: Scaffold(chosen, made.refinements.samples[chosen].text, [1], 1.0)}
    made.drawn = made.rounds
    return made


def refined(texts, scores, max_tokens=9999, **settings):
    """A group with these attempts, and the refinement prompt that GOLF makes of them."""
    made = group(scores, [0, 1])
    samples = [Sample(text, tokens=range(len(text))) for text in texts]
    grades = [Verdict(score, score == 1, f"Fault {len(text)}.") for text, score in zip(texts, scores, strict=True)]
    made.attempts = replace(made.attempts, samples=samples, grades=grades)
    prompt = refinement_messages(Golf(**settings), made.attempts, "Try again.", counting_format(None), max_tokens)
    made.refinements = replace(made.refinements, messages=prompt)
    return made


def write_run(path, steps, metrics=None):
    """`steps` holds each step's groups, and `metrics` what to add to each step's line."""
    folder = RunFolder(path)
    folder.path.mkdir(parents=True)
    folder.start(0, Identity({}))
    folder.config.write({"task": "math", "method": {"name": "golf"}})
    folder.add_metrics(0, {"golf/val_reward": 0.25})
    for step, groups in enumerate(steps, 1):
        folder.add_metrics(step, group_metrics(groups) | {"golf/optimizer_steps": 1} | (metrics or {}))
        folder.add_groups(step, map(group_record, groups))
    return folder.path


def learning(steps, groups, n=8, text="an answer"):
    """Steps of a model that slowly gets better."""
    rng = random.Random(0)
    for step in range(steps):
        rates = (rng.random() ** 2 * (0.3 + step / steps) for _ in range(groups))
        draws = ([[int(rng.random() < rate + help) for _ in range(n)] for help in (0, 0.1)] for rate in rates)
        yield [group(first, None if all(first) else second, text=text) for first, second in draws]
