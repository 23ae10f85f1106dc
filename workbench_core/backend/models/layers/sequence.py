"""The layers for sequences, which are length x features."""

import math

from workbench_core.backend.models import modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, change, insert
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def embedding(a: declared.Embedding, context: LayerContext) -> Call:
    padding = None if a.padding_idx == "none" else a.padding_idx
    if padding is not None and padding >= a.count:
        raise Mismatch(f"its padding id must be below {a.count}", change(padding_idx=0))
    return Call(modules.Embed, a.count, a.width, padding_idx=padding)


def tokens(a: Options, context: LayerContext) -> Call:
    if len(context.shape) < 2:
        raise Mismatch("it needs channels and positions", insert("reshape", shape=[1, -1]))
    return Call(modules.Tokens)


def positions(a: Options, context: LayerContext) -> Call:
    width = context.width()
    return Call(modules.Positions, context.shape[0], width)


def _recurrent(kind: str, a: declared.Recurrent, context: LayerContext) -> Call:
    more = {"layers": a.layers, "bidirectional": a.bidirectional, "keep": a.keep}
    return Call(modules.Recurrent, kind, context.width(), a.hidden_size, **more)


def gru(a: declared.Recurrent, context: LayerContext) -> Call:
    return _recurrent("gru", a, context)


def lstm(a: declared.Recurrent, context: LayerContext) -> Call:
    return _recurrent("lstm", a, context)


def _split_width(a: declared.Attention, context: LayerContext) -> int:
    if (width := context.width()) % a.heads:
        raise Mismatch(
            f"its {a.heads} heads must divide the width of {width}",
            change(heads=math.gcd(width, a.heads)),
        )
    return width


def attention(a: declared.Attention, context: LayerContext) -> Call:
    memory = context.width(1) if context.inputs[1:] else None
    return Call(
        modules.Attention, _split_width(a, context), a.heads, dropout=a.dropout, memory_width=memory
    )


def transformer(a: declared.Transformer, context: LayerContext) -> Call:
    return Call(
        modules.Transformer,
        _split_width(a, context),
        a.heads,
        expansion=a.expansion,
        dropout=a.dropout,
    )
