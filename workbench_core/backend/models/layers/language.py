"""The layers that a GPT is drawn from."""

import math

from workbench_core.backend.models import language_modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, fix_by_setting
from workbench_core.backend.models.layers.sequence import attention_width
from workbench_core.spec.catalog import layer_options as declared

_GPT2_STD = 0.02
_HIDDEN_MULTIPLE = 8


def token_embedding(options: declared.TokenEmbedding, context: LayerContext) -> Call:
    count = context.resolve_count(options.count)
    return Call(language_modules.TokenEmbedding, count, options.width)


def causal_attention(options: declared.CausalAttention, context: LayerContext) -> Call:
    width = attention_width(options, context)
    if context.graph.is_rotary and width // options.heads % 2:
        fix = None
        if width % 2 == 0:
            fix = fix_by_setting(heads=math.gcd(width // 2, options.heads))
        raise Mismatch("rotary positions need an even number of features in each head", fix)
    return Call(
        language_modules.CausalAttention,
        width,
        options.heads,
        rotary=context.graph.is_rotary,
        bias=options.bias,
        dropout=options.dropout,
        out_std=_residual_std(context),
    )


def feed_forward(options: declared.FeedForward, context: LayerContext) -> Call:
    width = context.sequence_width()
    hidden = options.expansion * width
    if options.gated:  # Three matrices of two thirds the size hold as many weights as two.
        hidden = _HIDDEN_MULTIPLE * math.ceil(2 * hidden / (3 * _HIDDEN_MULTIPLE))
    return Call(
        language_modules.FeedForward,
        width,
        hidden,
        gated=options.gated,
        bias=options.bias,
        dropout=options.dropout,
        out_std=_residual_std(context),
    )


def token_head(options: declared.TokenHead, context: LayerContext) -> Call:
    """`build.py` gives a tied head the embedding's matrix, once both have been initialised."""
    width = context.sequence_width()
    if options.tied:
        embedding = context.graph.token_embedding
        untie = fix_by_setting(tied=False)
        if embedding is None:
            raise Mismatch("it is tied, and the model has no Token embedding", untie)
        count = context.resolve_count(embedding.count)
        if (count, embedding.width) != (context.classes, width):
            raise Mismatch(
                f"it needs a matrix of {context.classes}x{width}, and the embedding that it is "
                f"tied to has one of {count}x{embedding.width}",
                untie,
            )
    return Call(language_modules.NormalLinear, width, context.classes)


def _residual_std(context: LayerContext) -> float:
    """GPT-2 shrinks the last layer of each branch, so that the branches' sum stays as large."""
    return round(_GPT2_STD / math.sqrt(max(context.graph.branches, 1)), 8)
