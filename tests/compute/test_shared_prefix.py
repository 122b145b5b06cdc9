import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.attention.flex_attention import create_block_mask, create_mask
from torch.nn.functional import scaled_dot_product_attention

from golf.compute import attention, shared_prefix
from golf.compute.pack import Pack
from golf.engine import fast_paths
from tests.support.tiny import OTHER_ARCHITECTURES, PLAIN_ATTENTION, named_model, needs_gpu, tiny_model

SHAPE = [(9, [5, 1, 7]), (1, [2]), (150, [130, 3, 100])]
shapes = st.lists(
    st.tuples(st.integers(1, 300), st.lists(st.integers(1, 300), min_size=1, max_size=4)), min_size=1, max_size=3
)
few_tokens = st.lists(st.integers(5, 6), min_size=1, max_size=5).map(torch.tensor)


def rows_of(shape, device="cpu", opening=20):
    """The prompts share an opening, and the last row is a repair of the one before it."""
    generator = torch.Generator().manual_seed(0)

    def tokens(count):
        return torch.randint(16, (count,), generator=generator).to(device)

    shared = tokens(opening)
    groups = [(torch.cat([shared, tokens(prompt)]), answers) for prompt, answers in shape]
    rows = [(prompt, tokens(length)) for prompt, answers in groups for length in answers]
    return [*rows, (rows[-1][0], torch.cat([rows[-1][1][:40], tokens(9)]))]


def row_by_row(model, rows, temperature):
    values = []
    for prompt, answer in rows:
        logits = model(torch.cat([prompt, answer])[None], use_cache=False).logits[0, len(prompt) - 1 : -1]
        distribution = torch.distributions.Categorical(logits=logits.float() / temperature)
        values.append(torch.stack([distribution.log_prob(answer), distribution.entropy()]))
    return torch.cat(values, 1)


def gradient(model, values):
    weights = torch.randn(values.shape, generator=torch.Generator().manual_seed(1)).to(values.device)
    (values * weights).mean().backward()
    return torch.cat([parameter.grad.flatten().float() for parameter in model.parameters()])


def assert_same_as_rows(model, checkpointing, tolerance, choose_attention=lambda pack: None, rows=None):
    rows, packed = rows or rows_of(SHAPE, model.device), copy.deepcopy(model).train()
    if checkpointing:
        packed.gradient_checkpointing_enable({"use_reentrant": False})
    shared_prefix.enable(packed)
    pack = Pack.of(rows)
    ours = shared_prefix.answer_log_probs(packed, pack, 0.7, True, choose_attention(pack))
    plain = row_by_row(model, rows, 0.7)
    assert (ours - plain).norm() < tolerance * plain.norm()
    expected = gradient(model, plain)
    assert (gradient(packed, ours) - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("name", PLAIN_ATTENTION)
@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_pack_gives_the_values_and_gradient_of_separate_rows(name, checkpointing):
    model = named_model(name)
    assert shared_prefix.obstacle(model) is None
    assert_same_as_rows(model, checkpointing, 2e-5)


@given(st.lists(st.tuples(few_tokens, few_tokens), min_size=1, max_size=6))
def test_whatever_rows_start_with_stands_once_even_where_they_are_equal_or_nested(rows):
    starts = {tuple(row[:end]) for row in (torch.cat(one).tolist() for one in rows) for end in range(1, len(row))}
    assert len(Pack.of(rows).tokens) == len(starts)
    assert_same_as_rows(tiny_model(), False, 2e-5, rows=rows)


@pytest.mark.parametrize("tied", [True, False])
def test_chunked_logits_leave_the_gradient_alone(monkeypatch, tied):
    monkeypatch.setattr(shared_prefix, "_CHUNK_LOGITS", 1000)
    assert_same_as_rows(tiny_model(tie_word_embeddings=tied), False, 1e-5)


@needs_gpu
@pytest.mark.parametrize("name", ["llama", "qwen3", "gemma3"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-3), (torch.bfloat16, 5e-2)])
def test_the_gpu_kernel_gives_the_gradient_of_separate_rows(name, dtype, tolerance):
    assert_same_as_rows(named_model(name).to("cuda", dtype), True, tolerance)


@pytest.mark.parametrize("name", ["qwen3", "gemma3"])
def test_the_gpu_kernel_s_mask_gives_the_gradient_of_separate_rows(name):
    """FlexAttention has no backward pass on a CPU, so here its mask goes into plain attention."""

    def with_flex_mask(pack):
        def attend(query, key, value, scale, window):
            mask = create_mask(attention.block_mask(pack, window).mask_mod, 1, 1, *[len(pack.tokens)] * 2, "cpu")
            return scaled_dot_product_attention(query, key, value, mask, scale=scale, enable_gqa=True).transpose(1, 2)

        return attend

    assert_same_as_rows(named_model(name), True, 2e-5, with_flex_mask)


@pytest.mark.filterwarnings("ignore:flex_attention called without")
@torch.no_grad()
def test_flex_attention_s_forward_pass_matches_separate_rows():
    model, rows = named_model("gemma3"), rows_of(SHAPE, opening=140)
    plain, pack = row_by_row(model, rows, 1.0), Pack.of(rows)
    shared_prefix.enable(model)
    ours = shared_prefix.answer_log_probs(model, pack, 1.0, True, attention.BlockSparseAttention(pack))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=0)


@given(shapes, st.sampled_from([0, 5, 128, 300]), st.sampled_from([None, 100, 300]))
def test_the_block_mask_is_the_one_that_torch_derives_from_a_dense_mask(shape, opening, window):
    ours = attention.block_mask(Pack.of(rows_of(shape, opening=opening)), window)
    theirs = create_block_mask(ours.mask_mod, 1, 1, *ours.seq_lengths, device="cpu")
    assert torch.equal(ours.full_kv_num_blocks, theirs.full_kv_num_blocks)
    assert (ours.to_dense() >= theirs.to_dense()).all()  # under a window, it may compute a block in vain
    assert window or torch.equal(ours.to_dense(), theirs.to_dense())


@pytest.mark.parametrize("name", OTHER_ARCHITECTURES)
def test_models_that_it_would_get_wrong_are_named(name):
    assert shared_prefix.obstacle(named_model(name)).startswith("the model has")


@pytest.mark.parametrize("name", PLAIN_ATTENTION)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_the_trial_at_the_start_passes_a_model_with_plain_attention(name, device):
    assert fast_paths.failures(named_model(name).config, ["shared_prefix", "fused_optimizer"], device, False) == {}


def test_it_names_a_fast_path_that_differs_or_fails(monkeypatch):
    def tried(model):
        return fast_paths.failures(model.config, ["shared_prefix", "fused_optimizer"], "cpu", False)

    assert "away from the plain one" in tried(named_model("lfm2"))["shared_prefix"]
    monkeypatch.setattr(attention, "scaled_dot_product_attention", None)
    assert [reason[:41] for reason in tried(tiny_model()).values()] == ["on a small batch it failed with TypeError"]
