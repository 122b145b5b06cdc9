"""The usual trouble of a run, in words: what was seen, and what to try."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from golf.method.targets import REJECTIONS
from golf.report.runs import Metrics, Run

RECENT_STEPS = 10  # Trouble that a run has grown out of is not reported.
MOSTLY = 0.5
DRIFT_NATS = 0.02
VALIDATION_FALL = 0.25  # of the best validation reward
SMALLEST_FALL = 0.05  # Near a reward of 0, one answer more or less is a large share.
FORGOTTEN = 0.1  # of the general questions
COLLAPSED_ENTROPY = 0.1  # of what it was at the start
FEW_UNSOLVED = 0.1  # A model that solves nearly every problem is right to be sure.

# Each metric's name, and 1 if more of it is better or -1 if less is.
VALIDATION = {
    "golf/val_reward": ("validation reward", 1),
    "golf/val_agreement": ("agreement with the log", 1),
    "val/loss": ("validation loss", -1),
}
_TRAINING = {"golf/attempt_reward": ("training reward", 1), "train/loss": ("training loss", -1)}
_GENTLER = {
    1: "Lower actor_rollout_ref.actor.optim.lr or raise data.train_batch_size.",
    -1: "Train for fewer epochs, or on more data.",
}


@dataclass(frozen=True)
class Finding:
    title: str
    evidence: str
    advice: str


def diagnose(run: Run) -> list[Finding]:
    steps = [metrics for metrics in run.steps.values() if "golf/attempt_reward" in metrics]
    findings = [*_whole_run(run), *(list(_validation(run)) or _progress(run))]
    if recent := steps[-RECENT_STEPS:]:
        when = f"In the last {len(recent)} steps" if len(recent) > 1 else "In its one step"
        findings += [*_rewards(recent, when), *_refinement(recent, when), *_policy(steps, recent, when)]
    return findings


def _whole_run(run: Run) -> Iterator[Finding]:
    steps = list(run.steps.values())
    if not any(step > 0 for step in run.steps):
        yield Finding("No training step yet", "The run has not finished a step.", "If it has stopped, see train.log.")
    if run.damaged_lines:
        yield Finding(
            "Damaged metrics",
            f"{run.damaged_lines} of the lines of metrics.jsonl could not be read, and are left out.",
            "A run that is killed, or still going, can leave half a line at the end.",
        )
    training, validation = _total(steps, "golf/grader_failures"), _total(steps, "golf/val_grader_failures")
    if training or validation:
        yield Finding(
            "The grader failed",
            f"{training:,.0f} of {_total(steps, 'golf/rollouts'):,.0f} answers in training got no verdict, and "
            f"{validation:,.0f} in validation. They were left out, not counted as wrong.",
            'The filter "Grader failure" under Groups shows the errors.',
        )
    if (general := [*run.values("golf/val_general").values()]) and general[0] - general[-1] > FORGOTTEN:
        yield Finding(
            "General knowledge has faded",
            f"The model answered {general[0]:.0%} of the general questions at first, and {general[-1]:.0%} at the end.",
            "Raise method.general_share, or lower actor_rollout_ref.actor.optim.lr.",
        )
    if undone := [step for step, share in run.values("actor/rate_share").items() if not share]:
        yield Finding(
            "Steps were undone",
            f"{len(undone)} of the steps, first step {undone[0]}, stayed above trainer.max_step_kl however shrunk.",
            "Lower actor_rollout_ref.actor.optim.lr.",
        )
    if broken := [step for step, metrics in run.steps.items() if metrics.get("actor/grad_norm", 0) is None]:
        yield Finding(
            "The gradient was not finite",
            f"This happened in {len(broken)} of the steps, first in step {broken[0]}. Those updates were skipped.",
            "Lower actor_rollout_ref.actor.optim.lr, and look for extreme rewards in that step.",
        )
    if broken := [step for step, metrics in run.steps.items() if metrics.get("train/loss", 0) is None]:
        yield Finding("The loss was not finite", f"This began in step {broken[0]}.", "Lower the learning rate.")


def _validation(run: Run) -> Iterator[Finding]:
    for key, (name, sign) in VALIDATION.items():
        if not (values := run.values(key)):
            continue
        best, last = max(values, key=lambda step: sign * values[step]), max(values)
        if sign * (values[best] - values[last]) > max(VALIDATION_FALL * abs(values[best]), SMALLEST_FALL):
            yield Finding(
                "Validation has fallen" if sign > 0 else "Validation loss has risen",
                f"The {name} was {values[best]:.2f} at step {best}, and {values[last]:.2f} at step {last}.",
                f"Prefer the earlier weights. {_GENTLER[sign]}",
            )


def _progress(run: Run) -> Iterator[Finding]:
    """Goes by validation, or without it by the first and last of the training steps, which are noisier."""
    for key, (name, sign) in (VALIDATION | _TRAINING).items():
        values = list(run.values(key).values())
        if len(values) < (2 if key in VALIDATION else RECENT_STEPS):
            continue
        window = 1 if key in VALIDATION else min(RECENT_STEPS, len(values) // 2)
        first, last = fmean(values[:window]), fmean(values[-window:])
        if sign * last <= sign * first:
            yield Finding(
                "No better than at the start",
                f"The {name} began at {first:.3g} and ends at {last:.3g}.",
                "A short run or a small validation set can hide a gain. If neither applies, check the data and try "
                "another learning rate.",
            )
        return


def _rewards(recent: Sequence[Metrics], when: str) -> Iterator[Finding]:
    if _total(recent, "golf/grader_failures") == _total(recent, "golf/rollouts") > 0:
        return  # The reward of 0 is a mean over nothing, and the grader has a finding of its own.
    if all(metrics.get("golf/attempt_reward") == 0 for metrics in recent):
        scaffolds = _total(recent, "golf/injected")
        yield Finding(
            "All rewards are zero",
            f"{when} no attempt scored."
            + (f" Scaffolds still give a signal: {scaffolds:,.0f} were trained on." if scaffolds else ""),
            "Read a few critiques under Groups. If right answers fail, mend the answer format or the references; "
            "if the answers are wrong, use easier problems or a stronger model.",
        )
    elif all(metrics.get("golf/optimizer_steps") == 0 for metrics in recent):
        yield Finding(
            "Nothing to learn from",
            f"{when} the answers of each group all had the same score, so no update was made.",
            "Use problems that the model solves only some of the time, or raise actor_rollout_ref.rollout.n.",
        )
    if (cut_off := _mean(recent, "golf/truncated_share")) > MOSTLY:
        yield Finding(
            "Most answers are cut off",
            f"{when} {cut_off:.0%} of the attempts reached the token limit.",
            "Raise data.max_response_length, unless you mean to teach short answers.",
        )


def _refinement(recent: Sequence[Metrics], when: str) -> Iterator[Finding]:
    refined, no_room = _total(recent, "golf/refined_groups"), _total(recent, "golf/no_room_to_refine")
    if no_room:
        yield Finding(
            "No room for feedback",
            f"{when} {no_room:,.0f} groups were not refined, because the problem alone fills the prompt.",
            "Raise data.max_prompt_length.",
        )
    repairs = _total(recent, "golf/repairs")
    if (refined or repairs) and _mean(recent, "golf/all_fail_share") > MOSTLY and not _total(recent, "golf/injected"):
        counts = {words: _total(recent, f"golf/rejected/{why}") for why, words in REJECTIONS.items()}
        if rejected := ", ".join(f"{count:,.0f} {words}" for words, count in counts.items() if count):
            cause, advice = f"Of the answers that passed with feedback, {rejected}.", "Read those under Groups."
        elif not repairs and _total(recent, "golf/refinements_passed"):
            cause, advice = "Some refinements passed, but the method put none in.", "See method.injection."
        else:
            cause = f"No {'repair' if repairs else 'refinement'} passed."
            advice = "Check that the critiques say what to mend, and where, or start from a stronger model."
        yield Finding(
            "Feedback rescues nothing",
            f"{when} most groups failed entirely, and none got a passing answer to train on. {cause}",
            f"{advice} The same command with --preview tries a change without training.",
        )


def _policy(steps: Sequence[Metrics], recent: Sequence[Metrics], when: str) -> Iterator[Finding]:
    drifts = [abs(drift) for metrics in recent if (drift := metrics.get("rollout_corr/kl")) is not None]
    if drifts and fmean(drifts) > DRIFT_NATS:
        yield Finding(
            "Sampler and trainer are drifting apart",
            f"{when} their log-probabilities of the same tokens differed by {fmean(drifts):.3g} nats a token.",
            "Check that both use the same precision and that top_p and top_k are off. "
            "algorithm.rollout_correction.rollout_is=token corrects for a small gap.",
        )
    if all(metrics.get("golf/reward/tool_calls") == 0 for metrics in recent):
        yield Finding(
            "Tools are never called",
            f"{when} no attempt called a tool, so the model learns nothing about them.",
            "Show it a call with the environment's few_shot, or start from a stronger model.",
        )
    first, last = _mean(steps[:RECENT_STEPS], "actor/entropy"), _mean(recent, "actor/entropy")
    if 0 < last < COLLAPSED_ENTROPY * first and (unsolved := _mean(recent, "golf/all_fail_share")) > FEW_UNSOLVED:
        yield Finding(
            "Entropy has collapsed",
            f"It fell from {first:.2g} to {last:.2g} nats a token, so a group's attempts hardly differ, "
            f"while {unsolved:.0%} of the groups still fail entirely.",
            "If the reward has stopped rising too, lower actor_rollout_ref.actor.optim.lr.",
        )


def _total(steps: Sequence[Metrics], key: str) -> float:
    return sum(metrics.get(key) or 0 for metrics in steps)


def _mean(steps: Sequence[Metrics], key: str) -> float:
    values = [value for metrics in steps if (value := metrics.get(key)) is not None]
    return fmean(values) if values else 0.0
