"""What this machine can multiply and read in a second, and so the least time that a step's stages can take."""

import json
import timeit
from functools import cache
from pathlib import Path

_ADAM_PASSES = 7  # it reads the weights, the gradient and two moments, and writes all but the gradient


@cache
def machine_limits() -> dict[str, float]:
    """The best of several tries, on a product of the size that an update has and on a table too large for any cache."""
    import torch  # only now, when the number of threads is set

    def per_nanosecond(amount: int, operation: object, tries: int) -> float:
        return amount / min(timeit.repeat(operation, number=1, repeat=tries)) / 1e9

    def gflops(dtype: torch.dtype, tries: int) -> float:
        states, weight = torch.randn(512, 576, dtype=dtype), torch.randn(1536, 576, dtype=dtype)
        return per_nanosecond(2 * len(states) * weight.numel(), lambda: states @ weight.T, tries)

    table = torch.ones(2**27)
    return {
        "GFLOPS in float32": gflops(torch.float32, 50),
        "GFLOPS in bfloat16": gflops(torch.bfloat16, 10),
        "GB/s": per_nanosecond(table.nbytes, table.sum, 10),
    }


def least_seconds(groups: Path, model: str, precision: str) -> dict[str, float]:
    """Counts only the products with weights, with each prompt read once, for a step's recorded groups."""
    from transformers import AutoConfig, AutoTokenizer

    from golf.plan.model_shape import model_shape

    tokenizer, shape = AutoTokenizer.from_pretrained(model), model_shape(AutoConfig.from_pretrained(model).to_dict())
    head = shape.embedding
    body = shape.parameters - head * (1 if shape.tied else 2)
    sampling = update = passes = 0
    for record in map(json.loads, groups.read_text().splitlines()):
        rounds = [(record["prompt"], record["attempts"]), (record["refinement_prompt"], record["refinements"])]
        passes = max(passes, sum(max((one["tokens"] for one in answers), default=0) for _, answers in rounds))
        for messages, answers in filter(all, rounds):
            prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
            forward = 2 * (len(prompt) * body + sum(one["tokens"] for one in answers) * (body + head))
            sampling += forward
            update += 3 * forward * (len({one["score"] for one in answers}) > 1)
    limits, mixed = machine_limits(), precision == "mixed"
    flops, bandwidth = limits[f"GFLOPS in {'bfloat16' if mixed else 'float32'}"] * 1e9, limits["GB/s"] * 1e9
    return {
        "gen_arithmetic": sampling / flops,
        "gen_memory": passes * (body + head) * (2 if mixed else 4) / bandwidth,
        "update_actor_arithmetic": update / flops,
        "update_actor_memory": (3 + _ADAM_PASSES) * shape.parameters * 4 / bandwidth,
    }
