"""The layers for sequences, which are length x features."""

import math

from torch import nn

from workbench_core.backend.models import language_modules, modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import (
    LayerContext,
    Mismatch,
    fix_by_inserting,
    fix_by_setting,
)
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def embedding(options: declared.Embedding, context: LayerContext) -> Call:
    count = context.resolve_count(options.count)
    padding = None if options.padding_idx == "none" else options.padding_idx
    if padding is not None and padding >= count:
        raise Mismatch(f"its padding id must be below {count}", fix_by_setting(padding_idx=0))
    return Call(modules.Embed, count, options.width, padding_idx=padding)


def tokens(options: Options, context: LayerContext) -> Call:
    if len(context.shape) < 2:
        raise Mismatch(
            "it needs channels and positions", fix_by_inserting("reshape", shape=[1, -1])
        )
    return Call(modules.Tokens)


def positions(options: declared.Positions, context: LayerContext) -> Call:
    width = context.sequence_width()
    if options.kind == "rotary":
        if not context.graph.has_causal_attention:
            raise Mismatch(
                "only Causal attention applies rotary positions, and the model has none",
                fix_by_setting(kind="learned"),
            )
        return Call(nn.Identity)
    # A shorter text has the first positions. A smaller image has not, and must be refused.
    if context.size("context") is not None:
        return Call(language_modules.TextPositions, context.shape[0], width)
    return Call(modules.Positions, context.shape[0], width)


def _recurrent(kind: str, options: declared.Recurrent, context: LayerContext) -> Call:
    return Call(
        modules.Recurrent,
        kind,
        context.sequence_width(),
        options.hidden_size,
        layers=options.layers,
        bidirectional=options.bidirectional,
        keep=options.keep,
    )


def gru(options: declared.Recurrent, context: LayerContext) -> Call:
    return _recurrent("gru", options, context)


def lstm(options: declared.Recurrent, context: LayerContext) -> Call:
    return _recurrent("lstm", options, context)


def attention_width(options: declared.Attention, context: LayerContext) -> int:
    """The width of the input, which the heads must divide."""
    width = context.sequence_width()
    if width % options.heads:
        raise Mismatch(
            f"its {options.heads} heads must divide the width of {width}",
            fix_by_setting(heads=math.gcd(width, options.heads)),
        )
    return width


def attention(options: declared.Attention, context: LayerContext) -> Call:
    memory_width = context.sequence_width(1) if len(context.inputs) > 1 else None
    width = attention_width(options, context)
    return Call(
        modules.Attention, width, options.heads, dropout=options.dropout, memory_width=memory_width
    )


def transformer(options: declared.Transformer, context: LayerContext) -> Call:
    width = attention_width(options, context)
    if len(context.inputs) > 1 and context.inputs[1] != context.shape[:1]:
        raise Mismatch("its second input must be a mask, with one value for each token")
    return Call(
        modules.Transformer,
        width,
        options.heads,
        expansion=options.expansion,
        dropout=options.dropout,
    )
