import asyncio
import copy
import random
from collections import Counter

import pytest
import torch
from safetensors.torch import load_file

from golf.compute import prefix_cache
from golf.compute.decoder import Decoder
from golf.core.chat_format import ChatFormat
from golf.core.types import GuidedSampling, Sampling
from golf.sampling.local import LocalSampler
from tests.support.tiny import (
    GRANITE_4,
    OTHER_ARCHITECTURES,
    PLAIN_ATTENTION,
    named_model,
    needs_gpu,
    tiny_model,
    tiny_tokenizer,
)

CHAT = ChatFormat(tiny_tokenizer(), [0])


def asking(text):
    return [{"role": "user", "content": text}]


def sampler_of(model, **options):
    return LocalSampler(Decoder(copy.deepcopy(model), CHAT.stop_ids, **options), CHAT)


@torch.no_grad()
def log_probs(model, messages, tokens, temperature=1.0):
    prompt = CHAT.prompt_tokens(messages)
    return (model(torch.tensor([[*prompt, *tokens]])).logits[0, len(prompt) - 1 :] / temperature).log_softmax(-1)


@pytest.mark.parametrize("name", PLAIN_ATTENTION | OTHER_ARCHITECTURES)
def test_log_probs_are_those_of_a_plain_forward_pass_even_beside_a_long_request(name):
    model, messages = named_model(name).eval(), asking("say a b c d e f")

    async def sampled():
        sampler = sampler_of(model)
        long = sampler.sample(asking("a " * 70), 1, Sampling(8))
        return await asyncio.gather(sampler.sample(messages, 8, Sampling(40, temperature=0.7)), long)

    samples, _ = asyncio.run(sampled())
    assert len({len(sample.tokens) for sample in samples}) > 1
    for sample in samples:
        expected = log_probs(model, messages, sample.tokens, 0.7)[range(len(sample.tokens)), list(sample.tokens)]
        torch.testing.assert_close(torch.tensor(sample.log_probs), expected, atol=1e-4, rtol=0)
        assert sample.truncated == (sample.tokens[-1] != 0)


def test_a_large_group_is_decoded_in_parts_and_gets_the_same_samples(monkeypatch):
    def sampled():
        return asyncio.run(sampler_of(tiny_model()).sample(asking("say a b"), 40, Sampling(12, seed=0)))

    in_parts = sampled()
    monkeypatch.setattr("golf.compute.request._MOST_SAMPLES", 40)
    for part, whole in zip(in_parts, sampled(), strict=True):
        assert part.tokens == whole.tokens
        assert part.log_probs == pytest.approx(whole.log_probs, abs=1e-5)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("name", ["qwen3", "mistral", "qwen3_moe", "gemma2"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 0.05)])
def test_after_lending_its_memory_it_samples_from_the_synced_weights(device, name, dtype, tolerance, tmp_path):
    stale, trained = (named_model(name, seed, tie_word_embeddings=False) for seed in (0, 1))
    trained.save_pretrained(tmp_path)  # a checkpoint names each expert's weights, as verl's sync does
    messages = asking("say a b c d e f")

    async def sampled():
        decoder = Decoder(stale, CHAT.stop_ids, device=device, dtype=dtype)
        await LocalSampler(decoder, CHAT).sample(messages, 2, Sampling(3))
        decoder.drop_weights()
        decoder.offload()
        assert {weight.device.type for weight in [*stale.parameters(), *stale.buffers()]} == {"cpu"}
        decoder.load_weights(load_file(tmp_path / "model.safetensors", device).items())
        return await LocalSampler(decoder, CHAT).sample(messages, 6, Sampling(20))

    errors = [
        torch.tensor(one.log_probs) - log_probs(trained, messages, one.tokens)[range(len(one.tokens)), list(one.tokens)]
        for one in asyncio.run(sampled())
    ]
    assert torch.cat(errors).abs().mean() < tolerance


@pytest.fixture
def odd_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("onednn", "dtype"), [(True, torch.float32), (False, torch.float32), (True, torch.bfloat16)])
def test_no_bit_of_a_sample_depends_on_what_else_is_decoded(onednn, dtype, odd_threads, monkeypatch):
    if not onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    model = tiny_model(intermediate_size=2048)
    requests = [(asking("say" + " a" * 13 * count), 4, Sampling(6, seed=count)) for count in range(6)]

    async def together():
        sampler = sampler_of(model, max_samples=10, dtype=dtype)  # so that requests join while others are half done
        return await asyncio.gather(*(sampler.sample(*request) for request in requests))

    alone = [asyncio.run(sampler_of(model, dtype=dtype).sample(*request)) for request in requests]
    assert asyncio.run(together()) == alone


@pytest.mark.parametrize(
    ("model_type", "changes"), [("qwen3", {}), ("mistral", {"sliding_window": 6}), ("granitemoehybrid", GRANITE_4)]
)
@pytest.mark.parametrize("room", [2**27, 40_000])
def test_a_reused_prefix_saves_its_tokens_and_changes_no_bit(model_type, changes, room, odd_threads, monkeypatch):
    monkeypatch.setattr(prefix_cache, "_MOST_BYTES", room)
    model, rng = tiny_model(model_type, **changes), random.Random(0)
    texts = ["say" + " a" * rng.choice([0, 30, 62, 140]) + " b c" * rng.randrange(9) for _ in range(12)]
    requests = [(asking(text), 2, Sampling(4, seed=seed)) for seed, text in enumerate(texts)]

    async def sampled(reuse):
        fed, network = [], copy.deepcopy(model)
        network.get_input_embeddings().register_forward_pre_hook(lambda _, inputs: fed.append(inputs[0].numel()))
        sampler = LocalSampler(Decoder(network, CHAT.stop_ids, max_samples=6, reuse_prefixes=reuse), CHAT)
        return await asyncio.gather(*(sampler.sample(*request) for request in requests)), sum(fed)

    (plain, every_token), (reused, new_tokens) = asyncio.run(sampled(False)), asyncio.run(sampled(True))
    assert reused == plain
    assert new_tokens < 0.8 * every_token


def test_tokens_are_drawn_from_the_top_k_distribution():
    model, messages = tiny_model(), asking("say a")
    samples = asyncio.run(sampler_of(model).sample(messages, 2000, Sampling(1, top_k=3)))
    top = log_probs(model, messages, [])[0].topk(3)
    counts = Counter(sample.tokens[0] for sample in samples)
    assert set(counts) == set(top.indices.tolist())
    assert [counts[token] / 2000 for token in top.indices.tolist()] == pytest.approx(
        top.values.softmax(0).tolist(), abs=0.04
    )


@pytest.mark.parametrize("sampling", [Sampling(5, temperature=0), Sampling(5, top_p=1e-6)])
def test_greedy_decoding_takes_the_likeliest_token(sampling):
    model, messages = tiny_model(), asking("say a")
    (sample,) = asyncio.run(sampler_of(model).sample(messages, 1, sampling))
    assert list(sample.tokens) == log_probs(model, messages, sample.tokens)[:-1].argmax(-1).tolist()


@pytest.mark.parametrize("name", ["llama", "lfm2"])
def test_guidance_amplifies_the_difference_from_the_contrast_among_plausible_tokens(name):
    model, messages, contrast = named_model(name, initializer_range=0.4), asking("secret is a"), asking("secret is b c")
    sampling = GuidedSampling(8, contrast=tuple(CHAT.prompt_tokens(contrast)), strength=2.0)
    samples, dropped = asyncio.run(sampler_of(model).sample(messages, 6, sampling)), 0
    for sample in samples:
        own, other = (log_probs(model, prompt, sample.tokens)[:-1] for prompt in (messages, contrast))
        implausible = own < own.max(-1, keepdim=True).values - 7
        guided = (3 * own - 2 * other).masked_fill(implausible, -torch.inf).log_softmax(-1)
        expected = guided[range(len(sample.tokens)), list(sample.tokens)]
        torch.testing.assert_close(torch.tensor(sample.log_probs), expected, atol=1e-3, rtol=0)
        dropped += implausible.sum()
    assert dropped


def test_given_continuations_are_scored():
    model, messages = tiny_model(), asking("say a")
    tokens = CHAT.text_tokens("b c")
    scores = asyncio.run(sampler_of(model).score(messages, ["b c", "b"]))
    expected = log_probs(model, messages, tokens)[[0, 1], tokens]
    assert scores == pytest.approx([expected.sum().item(), expected[0].item()], abs=1e-4)


def test_new_weights_replace_the_old():
    trained, request = tiny_model(seed=1), (asking("say a"), 4, Sampling(10))

    async def after_loading():
        decoder = Decoder(tiny_model(seed=0), CHAT.stop_ids)
        await LocalSampler(decoder, CHAT).sample(*request)  # its prompt's keys must not outlive the weights
        decoder.load_weights(trained.state_dict().items())
        return await LocalSampler(decoder, CHAT).sample(*request)

    assert asyncio.run(after_loading()) == asyncio.run(sampler_of(trained).sample(*request))
