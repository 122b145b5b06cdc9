"""The metrics of a step's groups."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from statistics import fmean

from golf.method.records import Group
from golf.method.targets import REJECTIONS
from golf.tasks.base import TOOL_CALLS

logger = logging.getLogger(__name__)
_CALLS = (
    *(f"{model}_{what}" for model in ("critique", "refiner") for what in ("calls", "tokens", "failures")),
    *("refiner_cached", "refiner_over_budget", "endpoint_calls"),
)
#: The starts of the metrics that describe the data, and not the model, in a run that samples no attempts.
OF_ATTEMPTS = (
    *("golf/attempt_reward", "golf/refinement_reward", "golf/reward/", "golf/turns", "actor/entropy", "rollout_corr/"),
    *("golf/all_fail_share", "golf/rescued_share", "golf/truncated_share"),
)


def group_metrics(groups: Sequence[Group]) -> dict[str, float]:
    """Returns the `golf/` metrics. A mean over nothing is 0, so that every step has every key."""
    rounds = [drawn for group in groups for drawn in group.drawn]
    samples = [sample for drawn in rounds for sample in drawn.samples]
    attempts = [sample for group in groups for sample in group.attempts.samples]
    verdicts = [verdict for group in groups for verdict in group.attempts.verdicts.values()]
    refined = [group.refinements for group in groups if group.refinements]
    all_failed = [group for group in groups if group.all_failed]
    rejections = Counter(reason for group in groups for reason in group.rejections.values())
    rejections.update(repair.rejected for group in groups for repair in group.repairs)
    repairs = [repair for group in groups for repair in group.repairs]
    rows = [row for group in groups for row in group.rows if row.origin != "general"]
    parts = defaultdict(list)
    for verdict in verdicts:
        for name, value in verdict.parts.items():
            parts[name].append(value)
    own = {name for group in groups for name in group.metrics}
    if TOOL_CALLS in parts and not any(parts[TOOL_CALLS]):
        _warn_once_of_idle_tools()
    attempt_tokens = sum(sample.written for sample in attempts)
    return {
        "golf/attempt_reward": _mean([verdict.score for verdict in verdicts]),
        "golf/refinement_reward": _mean([verdict.score for drawn in refined for verdict in drawn.verdicts.values()]),
        "golf/refined_groups": len(refined),
        "golf/refinements_passed": sum(len(drawn.passed) for drawn in refined),
        "golf/repairs": len(repairs),
        "golf/repaired": sum(bool(repair.answers.passed) and not repair.rejected for repair in repairs),
        "golf/injected": sum(len(group.scaffolds) for group in groups),
        "golf/signal": sum(row.signal for row in rows),
        "golf/signal_from_feedback": sum(row.signal for row in rows if row.owes_to_feedback),
        "golf/rollouts": len(samples),
        "golf/generated_tokens": sum(sample.written for sample in samples) - sum(one.kept_tokens for one in repairs),
        "golf/turns": _mean([len(sample.turns) for sample in attempts]),
        "golf/all_fail_share": len(all_failed) / len(groups),
        "golf/rescued_share": _mean([bool(group.scaffolds) for group in all_failed]),
        "golf/truncated_share": _mean([sample.truncated for sample in attempts]),
        "golf/grader_failures": sum(len(drawn.failures) for drawn in rounds),
        "golf/no_room_to_refine": sum(group.no_room for group in groups),
        **{f"golf/{name}": sum(group.calls.get(name, 0) for group in groups) for name in _CALLS},
        **{f"golf/rejected/{reason}": rejections[reason] for reason in REJECTIONS},
        **{f"golf/reward/{name}": fmean(values) for name, values in parts.items()},
        **{f"method/{name}": fmean(one.metrics[name] for one in groups if name in one.metrics) for name in sorted(own)},
        # The mean surprise of sampled tokens estimates the entropy, also on rows that the trainer never sees.
        "actor/entropy": -sum(sum(sample.log_probs) for sample in attempts) / max(attempt_tokens, 1),
    }


@cache
def _warn_once_of_idle_tools() -> None:
    logger.warning(
        "no attempt in a whole step called a tool. If golf/reward/%s stays at 0, the model learns nothing about "
        "them: show it a call with few_shot, or start from a stronger model.",
        TOOL_CALLS,
    )


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else 0.0
