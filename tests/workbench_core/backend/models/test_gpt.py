"""The layers of a GPT, and the model `nano-gpt` with each of its choices."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from workbench_core import Experiment, InputError
from workbench_core.backend.export.model_code import model_script
from workbench_core.backend.models.attention import attention_weights
from workbench_core.backend.models.build import build_model
from workbench_core.backend.models.factory import make_model
from workbench_core.backend.models.language_modules import CausalAttention
from workbench_core.backend.models.modules import Transformer
from workbench_core.backend.models.shapes import infer_shapes
from workbench_core.backend.optim.factory import names_of_ends

VOCABULARY = 11
CONTEXT = 8
SIZES = {"vocabulary_size": VOCABULARY, "context": CONTEXT}
TINY = {
    "model.source": "nano-gpt",
    "model.nodes.embed.width": 16,
    "model.nodes.blocks.repeat": 2,
    "model.nodes.blocks.attention.heads": 2,
}
CHOICES = {
    "as drawn": {},
    "learned positions": {"model.nodes.positions.kind": "learned"},
    "LayerNorm": {"model.nodes.*norm.op": "layer_norm"},
    "plain MLP": {"model.nodes.blocks.mlp.gated": False},
    "untied": {"model.nodes.head.tied": False},
}


def spec_of(values):
    return Experiment.from_table({}).with_values(TINY | values).models["main"]


def gpt(values):
    return build_model(spec_of(values).nodes, (CONTEXT,), VOCABULARY, 0, sizes=SIZES)


def random_ids(length=CONTEXT, seed=0):
    return torch.randint(VOCABULARY, (2, length), generator=torch.Generator().manual_seed(seed))


@pytest.fixture(scope="module", params=CHOICES)
def model(request):
    return gpt(CHOICES[request.param])


@settings(max_examples=10)
@given(seen=st.integers(1, CONTEXT - 1), seed=st.integers(0, 100))
def test_no_position_sees_a_later_token(model, seen, seed):
    ids = random_ids(seed=seed)
    changed = ids.clone()
    changed[:, seen:] = (ids[:, seen:] + 1) % VOCABULARY
    before, after = model(ids), model(changed)
    assert torch.equal(before[:, :seen], after[:, :seen])
    assert not torch.allclose(before[:, seen], after[:, seen])
    torch.testing.assert_close(model(ids[:, :seen]), before[:, :seen])


@pytest.mark.parametrize("choice", CHOICES)
def test_the_counts_and_the_script_agree_with_the_model(choice):
    spec = spec_of(CHOICES[choice])
    built = make_model(spec, (CONTEXT,), VOCABULARY, 0, sizes=SIZES)
    placed = infer_shapes(spec.nodes, (CONTEXT,), VOCABULARY, sizes=SIZES)
    parameters = sum(weight.numel() for weight in built.model.parameters())
    assert sum(node.parameters for node in placed.values()) == parameters
    script = {}
    exec(model_script(spec, built, (CONTEXT,), VOCABULARY, 0, SIZES), script)
    scripted = script["make_model"]()
    assert torch.equal(scripted(random_ids()), built.model(random_ids()))
    for each in (built.model, scripted, copy.deepcopy(built.model)):
        assert (each.head.weight is each.embed.weight) == (choice != "untied")


@pytest.mark.parametrize("choice", list(CHOICES)[1:])
def test_a_choice_changes_the_output_and_leaves_the_other_weights(choice):
    drawn, changed = gpt({}), gpt(CHOICES[choice])
    assert not torch.equal(drawn(random_ids()), changed(random_ids()))
    for key in ("embed.weight", "blocks.1.attention.out.weight"):
        assert torch.equal(drawn.get_parameter(key), changed.get_parameter(key))


def test_weights_start_as_gpt2s_do():
    model = gpt({"model.nodes.embed.width": 128, "model.nodes.positions.kind": "learned"})
    for name, weight in model.named_parameters():
        if weight.ndim > 1:
            ends_a_branch = name.endswith(("out.weight", "narrow.weight"))
            expected = 0.02 / 4**0.5 if ends_a_branch else 0.02
            assert weight.std().item() == pytest.approx(expected, rel=0.1), name


def test_muon_leaves_the_embeddings_and_the_head_to_adamw():
    assert names_of_ends(gpt({})) == ["embed.weight"]
    separate = gpt(CHOICES["untied"] | CHOICES["learned positions"])
    assert names_of_ends(separate) == ["embed.weight", "positions.weight", "head.weight"]


def test_causal_attention_and_its_weights_match_torchs_multihead_attention():
    ours = CausalAttention(8, 2, bias=True)
    for weight in ours.parameters():
        nn.init.normal_(weight, std=0.5)
    theirs = nn.MultiheadAttention(8, 2, batch_first=True)
    theirs.in_proj_weight, theirs.in_proj_bias = ours.query_key_value.parameters()
    theirs.out_proj = ours.out
    x = torch.randn(2, 5, 8)
    later = nn.Transformer.generate_square_subsequent_mask(5)
    output, weights = theirs(x, x, x, attn_mask=later, average_attn_weights=False)
    torch.testing.assert_close(ours(x), output)
    torch.testing.assert_close(attention_weights(ours, x), [weights])
    assert ours.training


def test_attention_weights_come_from_torchs_layers_or_from_the_models_own_method():
    layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    (weights,) = attention_weights(nn.Sequential(nn.Embedding(VOCABULARY, 8), layer), random_ids(5))
    torch.testing.assert_close(weights.sum(-1), torch.ones(2, 2, 5))
    assert attention_weights(nn.Embedding(VOCABULARY, 8), random_ids()) == []

    class Answering(nn.Module):
        def attention_weights(self, ids):
            return [weights]

    assert attention_weights(Answering(), random_ids())[0] is weights


def test_a_transformer_block_ignores_the_tokens_that_its_mask_hides():
    block = Transformer(8, 2)
    x = torch.randn(1, 5, 8)
    mask = torch.tensor([[1.0, 1, 1, 0, 0]])
    torch.testing.assert_close(block(x, mask)[:, :3], block(x[:, :3]))


@pytest.mark.slow
def test_the_model_as_drawn_gives_the_logits_of_transformers_llama():
    transformers = pytest.importorskip("transformers")
    ours = gpt({})
    for weight in ours.parameters():  # With small weights, the positions would hardly matter.
        nn.init.normal_(weight, std=0.5)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=16,
        intermediate_size=48,
        num_hidden_layers=2,
        num_attention_heads=2,
        rms_norm_eps=1e-5,
        tie_word_embeddings=True,
        attn_implementation="eager",
    )
    state = {
        "model.embed_tokens": ours.embed.weight,
        "model.norm": ours.norm.weight,
        "lm_head": ours.head.weight,
    }
    for number, block in enumerate(ours.blocks):
        query, key, value = block.attention.query_key_value.weight.chunk(3)
        layer = {
            "input_layernorm": block.attention_norm.weight,
            "self_attn.q_proj": query,
            "self_attn.k_proj": key,
            "self_attn.v_proj": value,
            "self_attn.o_proj": block.attention.out.weight,
            "post_attention_layernorm": block.mlp_norm.weight,
            "mlp.gate_proj": block.mlp.gate.weight,
            "mlp.up_proj": block.mlp.widen.weight,
            "mlp.down_proj": block.mlp.narrow.weight,
        }
        state |= {f"model.layers.{number}.{name}": weight for name, weight in layer.items()}
    llama = transformers.LlamaForCausalLM(config)
    llama.load_state_dict({f"{name}.weight": weight for name, weight in state.items()})
    expected = llama(random_ids(), output_attentions=True)
    torch.testing.assert_close(ours(random_ids()), expected.logits)
    torch.testing.assert_close(attention_weights(ours, random_ids()), list(expected.attentions))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"model.nodes.blocks.attention.heads": 16}, "even number of features"),
        ({"model.nodes.blocks.attention.op": "attention"}, "only Causal attention applies rotary"),
        ({"model.nodes.embed.count": 20}, "tied to has one of 20x16"),
        ({"model.nodes.embed.op": "embedding"}, "no Token embedding"),
        ({"model.nodes.haed.tied": False}, "no node 'haed'. Did you mean 'head'"),
        ({"model.nodes.head.tide": False}, "tide"),
        ({"model.nodes.head": False}, "names no argument"),
        ({"model.nodes.head.op": "lienar"}, "Did you mean 'linear'"),
        ({"models.critic.nodes.head.tied": False}, "no such model"),
        ({"model.source": "torchvision:resnet18"}, "is imported"),
    ],
)
def test_a_choice_that_cannot_work_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        gpt(values)


def test_the_positions_of_an_image_still_refuse_a_smaller_one(build):
    model = build({"source": "small-vit"}, (1, 16, 16)).model
    with pytest.raises(RuntimeError, match="size"):
        model(torch.zeros(1, 1, 8, 8))
