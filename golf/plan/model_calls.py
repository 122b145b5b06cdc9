"""The plan's estimate of the calls that feedback makes to other models."""

from golf.config.compose import RunConfig
from golf.judging.judge import CRITIQUE_TOKENS
from golf.logs.hindsight import Hindsight
from golf.method.refinement import Refining
from golf.method.repair import Repairing
from golf.sampling.settings import REASONING_TOKENS

_INSTRUCTION_TOKENS = 150  # of the judge's prompt, around the conversation and the answer


def describe_calls(run: RunConfig, steps: int, problems: int, prompt_tokens: int) -> dict[str, str]:
    """Gives upper limits, for a run in which every attempt fails and fills its length."""
    data, algorithm, lines = run.config.data, run.algorithm, {}
    groups, attempts = steps * data.train_batch_size, algorithm.most_samples(run.config.actor_rollout_ref.rollout.n)[0]
    if run.tasks.judge.add_critique:
        shown = min(attempts, algorithm.max_shown or attempts) if isinstance(algorithm, Refining) else attempts
        if isinstance(algorithm, Repairing):  # each try reads one
            shown = shown * isinstance(algorithm, Refining) + algorithm.max_repairs
        calls = groups * shown * algorithm.reads_critiques
        tokens = _INSTRUCTION_TOKENS + prompt_tokens + data.max_response_length + CRITIQUE_TOKENS
        lines["critique calls"] = f"at most {calls:,}, of about {calls * tokens:,} tokens; only for critiques shown"
    if run.refiner.model:
        each = 4 + algorithm.most_samples(attempts)[1] if isinstance(algorithm, Hindsight) else 1  # it reads and checks
        calls = min(run.refiner.max_calls, each * min(problems, groups))
        tokens = data.max_prompt_length + (run.refiner.max_tokens or REASONING_TOKENS)
        lines["refiner calls"] = f"at most {calls:,} to {run.refiner.model}, of at most {calls * tokens:,} tokens"
    return lines
