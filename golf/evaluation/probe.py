"""What feedback would gain on this data: the groups that give GRPO no gradient, and how many it rescues."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from golf.core.estimates import difference_interval, mean, share_interval
from golf.core.types import StopReason
from golf.evaluation.groups import ROUNDS, graded, later_answers
from golf.evaluation.runner import ProblemResult
from golf.evaluation.summary import Metrics, by_source, records_of
from golf.evaluation.table import aligned, percent
from golf.method.targets import REJECTIONS
from golf.sampling.store import Record

FLAGS = {"groups": "--limit", "answer": "--max-tokens", "prompt": "--max-prompt-tokens"}


def probe_metrics(results: Sequence[ProblemResult]) -> Metrics:
    def of(part: Sequence[ProblemResult]) -> Metrics:
        return figures_of(records := records_of(part)) | {"unanswered_problems": len(part) - len(records)}

    return of(results) | {"sources": {name: of(part) for name, part in by_source(results).items()}}


def figures_of(records: Sequence[Record]) -> Metrics:
    records = [record | {"refinements": later_answers(record)} for record in records]
    judged = [record for record in records if graded(record["attempts"])]
    all_fail = [record for record in judged if "second_try" in record]
    # A round that the grader failed on altogether is not a failed rescue.
    compared = [
        record
        for record in all_fail
        if graded(record["second_try"]) and (graded(record["refinements"]) or not record["refinements"])
    ]
    by_feedback = [float(record.get("feedback_rescues", bool(record["scaffolds"]))) for record in compared]
    by_chance = [float(record["second_try_rescues"]) for record in compared]
    answers = {name: [answer for record in records for answer in record.get(name, ())] for name in ROUNDS}
    rejections = Counter(answer.get("rejected") for answer in answers["refinements"])
    shares = {
        "all_fail_share": [float("second_try" in record) for record in judged],
        "rescued_share": by_feedback,
        "second_try_share": by_chance,
    }
    intervals = {name: share_interval(values) for name, values in shares.items() if values}
    if compared:
        intervals["advantage"] = difference_interval([a - b for a, b in zip(by_feedback, by_chance, strict=True)])
    return {
        "groups": len(judged),
        "all_fail_groups": len(all_fail),
        "rescued_by_refinement": int(sum(by_feedback)),
        "rescued_by_second_try": int(sum(by_chance)),
        **{name: mean(values) for name, values in shares.items()},
        "advantage": fmean(by_feedback) - fmean(by_chance) if compared else None,
        "rejected_scaffolds": {
            reason: rejections[reason] for reason in sorted({*REJECTIONS, *filter(None, rejections)})
        },
        "no_room_to_refine": sum("no_room" in record for record in records),
        "attempts": len(answers["attempts"]),
        "truncated_attempts": sum(answer["stop"] != StopReason.FINISHED.value for answer in answers["attempts"]),
        "grader_failures": sum(answer["score"] is None for name in ROUNDS for answer in answers[name]),
        "used_feedback": any(record["refinements"] or record.get("targets") for record in records),
        "tokens": {
            name: {
                "prompt": sum(record["prompt_tokens"].get(name, 0) for record in records),
                "generated": sum(answer["tokens"] - answer.get("kept_tokens", 0) for answer in answers[name]),
            }
            for name in ROUNDS
        },
        "intervals": intervals,
    }


def describe(figures: Metrics, tells_the_answer: bool, settings: Mapping[str, str] = FLAGS) -> str:
    """`settings` are the command's own names for those of FLAGS."""

    def share(count: str, name: str) -> str:
        return f"{figures[count]}, {percent(figures[name], figures['intervals'].get(name))}"

    tokens = figures["tokens"]
    rejected = [f"{count} {REJECTIONS.get(why, why)}" for why, count in figures["rejected_scaffolds"].items() if count]
    rows = [
        ["groups", str(figures["groups"])],
        ["all attempts fail", share("all_fail_groups", "all_fail_share")],
        ["  rescued by feedback", share("rescued_by_refinement", "rescued_share")],
        ["  rescued by a second try", share("rescued_by_second_try", "second_try_share")],
        ["passed, but no target", ", ".join(rejected) or "none"],
        *(
            [f"tokens, {name.replace('_', ' ')}", f"{cost['generated']:,} generated, {cost['prompt']:,} in prompts"]
            for name, cost in tokens.items()
        ),
    ]
    return "\n".join(
        [aligned(rows), "", _conclusion(figures, settings), *_cautions(figures, tells_the_answer, settings)]
    )


def _conclusion(figures: Metrics, settings: Mapping[str, str]) -> str:
    if not figures["groups"]:
        return "No group was graded, so nothing can be said."
    if not figures["all_fail_groups"]:
        return "Every group has a passing attempt, so there is nothing to rescue. GOLF has more to add on harder data."
    if not (figures["used_feedback"] or figures["no_room_to_refine"]):
        return "Nothing was sampled with feedback: the method has no second round, or the grader gave no critique."
    if figures["advantage"] is None:
        return "The grader failed on the second rounds, so nothing can be said of them."
    low, high = figures["intervals"]["advantage"]
    margin = f"{100 * figures['advantage']:+.0f} points, between {100 * low:+.0f} and {100 * high:+.0f}"
    if low > 0:
        attempts, refinements = (figures["tokens"][name]["generated"] for name in ("attempts", "refinements"))
        return (
            f"Feedback rescues more all-fail groups than a second try does ({margin}), "
            f"for {refinements / max(attempts, 1):.0%} more generated tokens than the attempts took. Use it."
        )
    if high < 0:
        return f"A second try rescues more groups than feedback does ({margin}). Larger groups are the better buy."
    if not figures["rescued_by_refinement"]:
        return "Feedback rescued no group. Try a larger model, a more telling critique or easier data."
    return f"Feedback and a second try cannot be told apart here ({margin}). Try more groups with {settings['groups']}."


def _cautions(figures: Metrics, tells_the_answer: bool, settings: Mapping[str, str]) -> list[str]:
    cautions = {
        "The critique states the right answer, so a rescue may be a copy; tasks.math.critique=simple withholds it.": (
            tells_the_answer and figures["rescued_by_refinement"]
        ),
        f"{figures['truncated_attempts']} of {figures['attempts']} attempts were cut off; see {settings['answer']}.": (
            2 * figures["truncated_attempts"] > figures["attempts"]
        ),
        f"{figures['no_room_to_refine']} groups left no room for feedback; raise {settings['prompt']}.": (
            figures["no_room_to_refine"]
        ),
        f"{figures['grader_failures']} answers could not be graded, and are left out.": figures["grader_failures"],
        "Tokens are estimated from characters; --tokenizer counts them.": figures.get("tokens_estimated"),
    }
    return [caution for caution, applies in cautions.items() if applies]
