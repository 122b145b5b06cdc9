import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.attention.flex_attention import create_block_mask, create_mask

from golf.compute import attention, shared_prefix
from golf.compute.pack import Pack
from tests.support.tiny import GRANITE_4, needs_gpu, tiny_model

SHAPE = [(9, [5, 1, 7]), (1, [2]), (150, [130, 3, 100])]
shapes = st.lists(
    st.tuples(st.integers(1, 300), st.lists(st.integers(1, 300), min_size=1, max_size=4)), min_size=1, max_size=3
)


def groups_of(shape, device="cpu", opening=0):
    generator = torch.Generator().manual_seed(0)

    def tokens(count):
        return torch.randint(16, (count,), generator=generator).to(device)

    shared = tokens(opening)
    return [(torch.cat([shared, tokens(prompt)]), [tokens(length) for length in answers]) for prompt, answers in shape]


def row_by_row(model, groups, temperature):
    rows = []
    for prompt, answers in groups:
        for answer in answers:
            logits = model(torch.cat([prompt, answer])[None], use_cache=False).logits[0, len(prompt) - 1 : -1]
            distribution = torch.distributions.Categorical(logits=logits.float() / temperature)
            rows.append(torch.stack([distribution.log_prob(answer), distribution.entropy()]))
    return torch.cat(rows, 1)


def gradient(model, values):
    weights = torch.randn(values.shape, generator=torch.Generator().manual_seed(1)).to(values.device)
    (values * weights).mean().backward()
    return torch.cat([parameter.grad.flatten().float() for parameter in model.parameters()])


def assert_same_as_rows(model, checkpointing, tolerance, choose_attention=lambda pack: None, opening=20):
    groups = groups_of(SHAPE, model.device, opening)
    packed = copy.deepcopy(model).train()
    if checkpointing:
        packed.gradient_checkpointing_enable({"use_reentrant": False})
    shared_prefix.enable(packed)
    pack = Pack.of(groups)
    assert pack.opening == opening
    ours = shared_prefix.answer_log_probs(packed, pack, 0.7, True, choose_attention(pack))
    plain = row_by_row(model, groups, 0.7)
    assert (ours - plain).norm() < tolerance * plain.norm()
    expected = gradient(model, plain)
    assert (gradient(packed, ours) - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("model_type", ["llama", "qwen2", "qwen3"])
@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("opening", [0, 20])
def test_a_pack_gives_the_values_and_gradient_of_separate_rows(model_type, checkpointing, opening):
    assert_same_as_rows(tiny_model(model_type), checkpointing, 1e-5, opening=opening)


@pytest.mark.parametrize("prompts", [[[1, 2, 3], [1, 2, 3]], [[1, 2], [1, 2, 3, 4]], [[1], [1, 2]]])
@torch.no_grad()
def test_a_prompt_may_be_the_start_of_another(prompts):
    model, groups = tiny_model(), [(torch.tensor(prompt), [torch.tensor([5, 6])]) for prompt in prompts]
    plain = row_by_row(model, groups, 1.0)
    shared_prefix.enable(model)
    torch.testing.assert_close(shared_prefix.answer_log_probs(model, Pack.of(groups), 1.0, True), plain)


@pytest.mark.parametrize("tied", [True, False])
def test_chunked_logits_leave_the_gradient_alone(monkeypatch, tied):
    monkeypatch.setattr(shared_prefix, "_CHUNK_LOGITS", 1000)
    assert_same_as_rows(tiny_model(tie_word_embeddings=tied), False, 1e-5)


@needs_gpu
@pytest.mark.parametrize("model_type", ["llama", "qwen3"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 5e-2)])
def test_the_gpu_kernel_gives_the_gradient_of_separate_rows(model_type, dtype, tolerance):
    assert_same_as_rows(tiny_model(model_type).to("cuda", dtype), True, tolerance)


def test_the_gpu_kernel_s_mask_gives_the_gradient_of_separate_rows():
    """FlexAttention has no backward pass on a CPU, so here its mask goes into plain attention."""

    def with_flex_mask(pack):
        length = len(pack.tokens)
        mask = create_mask(attention.block_mask(pack).mask_mod, 1, 1, length, length, "cpu")
        attend = torch.nn.functional.scaled_dot_product_attention
        return lambda query, key, value, scale: attend(query, key, value, mask, scale=scale, enable_gqa=True).transpose(
            1, 2
        )

    assert_same_as_rows(tiny_model("qwen3"), True, 1e-5, with_flex_mask)


@pytest.mark.filterwarnings("ignore:flex_attention called without")
@torch.no_grad()
def test_flex_attention_s_forward_pass_matches_separate_rows():
    model, groups = tiny_model("qwen3"), groups_of(SHAPE, opening=140)
    plain, pack = row_by_row(model, groups, 1.0), Pack.of(groups)
    shared_prefix.enable(model)
    ours = shared_prefix.answer_log_probs(model, pack, 1.0, True, attention.BlockSparseAttention(pack))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=0)


@given(shapes, st.sampled_from([0, 5, 128, 300]))
def test_the_block_mask_is_the_one_that_torch_derives_from_a_dense_mask(shape, opening):
    ours = attention.block_mask(Pack.of(groups_of(shape, opening=opening)))
    theirs = create_block_mask(ours.mask_mod, 1, 1, *ours.seq_lengths, device="cpu")
    assert torch.equal(ours.to_dense(), theirs.to_dense())
    assert torch.equal(ours.full_kv_num_blocks, theirs.full_kv_num_blocks)


def test_models_that_it_would_get_wrong_are_named():
    assert shared_prefix.obstacle(tiny_model("qwen3").config) is None
    assert "sliding window" in shared_prefix.obstacle(tiny_model("mistral", sliding_window=8).config)
    assert "gemma2" in shared_prefix.obstacle(tiny_model("gemma2").config)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_granite_4_with_attention_alone_shares_prefixes_and_one_with_mamba_layers_does_not(checkpointing):
    model = tiny_model("granitemoehybrid", **GRANITE_4)
    assert shared_prefix.obstacle(model.config) is None
    assert_same_as_rows(model, checkpointing, 1e-5)
    model.config.layer_types = ["mamba", "attention"]
    assert "Mamba" in shared_prefix.obstacle(model.config)
