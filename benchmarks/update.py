"""Times a group's forward and backward pass with a shared prefix, against one row for each answer.

The model has Qwen3-0.6B's shape and random weights. Needs torch and transformers alone.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from transformers import AutoModelForCausalLM, Qwen3Config

sys.path.insert(0, str(Path(__file__).parent.parent))  # so that it runs where GOLF is not installed

from golf.compute import shared_prefix
from golf.compute.pack import Pack
from golf.compute.packing import SharedPrompt, assign_to_ranks


def measure(model: torch.nn.Module, update: Callable[[], None], runs: int) -> tuple[dict[str, float], torch.Tensor]:
    cuda = torch.cuda.is_available()
    seconds = []
    for _ in range(1 + runs):  # the first compiles
        model.zero_grad()
        if cuda:
            torch.cuda.reset_peak_memory_stats()
        started = time.perf_counter()
        update()
        if cuda:
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    memory = {"peak_gib": torch.cuda.max_memory_allocated() / 2**30} if cuda else {}
    gradient = torch.cat([weight.grad.flatten().float().cpu() for weight in model.parameters()])
    return {"seconds": median(seconds[1:]), **memory}, gradient


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompt", type=int, default=6144)
    parser.add_argument("--answer", type=int, default=2048)
    parser.add_argument("--answers", type=int, default=8)
    parser.add_argument("--layers", type=int, default=28)
    parser.add_argument("--max-tokens", type=int, default=28672, help="in one pack; the math recipe's by default")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    device, dtype = ("cuda", torch.bfloat16) if torch.cuda.is_available() else ("cpu", torch.float32)
    config = Qwen3Config(
        vocab_size=151936,
        hidden_size=1024,
        intermediate_size=3072,
        num_hidden_layers=args.layers,
        num_attention_heads=16,
        num_key_value_heads=8,
        head_dim=128,
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(config, dtype=dtype, attn_implementation="sdpa").train()
        prompt = torch.randint(config.vocab_size, (args.prompt,))
        answers = torch.randint(config.vocab_size, (args.answers, args.answer))
        advantages = torch.randn(args.answers, 1) / answers.numel()
    model.gradient_checkpointing_enable({"use_reentrant": False})

    def row_by_row() -> None:
        for answer, advantage in zip(answers, advantages, strict=True):
            tokens = torch.cat([prompt, answer[:-1]])[None]
            logits = model(tokens, logits_to_keep=args.answer, use_cache=False).logits[0]
            (logits.float().log_softmax(-1).gather(1, answer[:, None]) * advantage).sum().backward()

    def shared() -> None:
        group = SharedPrompt(args.prompt, [(row, args.answer) for row in range(args.answers)])
        (packs,) = assign_to_ranks([group], 1, args.max_tokens)
        for rows in filter(None, packs):
            log_probs = shared_prefix.answer_log_probs(model, Pack.of([(prompt, answers[row]) for row in rows]))
            (log_probs.view(len(rows), -1) * advantages[rows]).sum().backward()

    plain, plain_gradient = measure(model, row_by_row, args.runs)
    shared_prefix.enable(model)
    packed, packed_gradient = measure(model, shared, args.runs)
    result = {
        "speedup": plain["seconds"] / packed["seconds"],
        "gradient_difference": ((packed_gradient - plain_gradient).norm() / plain_gradient.norm()).item(),
        "row_by_row": plain,
        "shared_prefix": packed,
        "device": torch.cuda.get_device_name() if device == "cuda" else "cpu",
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
