"""The layers for sequences, which are length x features."""

import math

from workbench_core.backend.models import modules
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
    padding = None if options.padding_idx == "none" else options.padding_idx
    if padding is not None and padding >= options.count:
        raise Mismatch(
            f"its padding id must be below {options.count}", fix_by_setting(padding_idx=0)
        )
    return Call(modules.Embed, options.count, options.width, padding_idx=padding)


def tokens(options: Options, context: LayerContext) -> Call:
    if len(context.shape) < 2:
        raise Mismatch(
            "it needs channels and positions", fix_by_inserting("reshape", shape=[1, -1])
        )
    return Call(modules.Tokens)


def positions(options: Options, context: LayerContext) -> Call:
    width = context.sequence_width()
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


def _attention_width(options: declared.Attention, context: LayerContext) -> int:
    width = context.sequence_width()
    if width % options.heads:
        raise Mismatch(
            f"its {options.heads} heads must divide the width of {width}",
            fix_by_setting(heads=math.gcd(width, options.heads)),
        )
    return width


def attention(options: declared.Attention, context: LayerContext) -> Call:
    memory_width = context.sequence_width(1) if len(context.inputs) > 1 else None
    width = _attention_width(options, context)
    return Call(
        modules.Attention, width, options.heads, dropout=options.dropout, memory_width=memory_width
    )


def transformer(options: declared.Transformer, context: LayerContext) -> Call:
    return Call(
        modules.Transformer,
        _attention_width(options, context),
        options.heads,
        expansion=options.expansion,
        dropout=options.dropout,
    )
