"""The layers for sequences, which are length x features."""

import math

from workbench_core.backend.models import modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import Mismatch, Site, change, insert
from workbench_core.spec.catalog import layer_options as declared
from workbench_core.spec.catalog.options import Options


def embedding(a: declared.Embedding, site: Site) -> Call:
    padding = None if a.padding_idx == "none" else a.padding_idx
    if padding is not None and padding >= a.count:
        raise Mismatch(f"its padding id must be below {a.count}", change(padding_idx=0))
    return Call(modules.Embed, a.count, a.width, padding_idx=padding)


def tokens(a: Options, site: Site) -> Call:
    if len(site.shape) < 2:
        raise Mismatch("it needs channels and positions", insert("reshape", shape=[1, -1]))
    return Call(modules.Tokens)


def positions(a: Options, site: Site) -> Call:
    width = site.width()
    return Call(modules.Positions, site.shape[0], width)


def _recurrent(kind: str, a: declared.Recurrent, site: Site) -> Call:
    more = {"layers": a.layers, "bidirectional": a.bidirectional, "keep": a.keep}
    return Call(modules.Recurrent, kind, site.width(), a.hidden_size, **more)


def gru(a: declared.Recurrent, site: Site) -> Call:
    return _recurrent("gru", a, site)


def lstm(a: declared.Recurrent, site: Site) -> Call:
    return _recurrent("lstm", a, site)


def _split_width(a: declared.Attention, site: Site) -> int:
    if (width := site.width()) % a.heads:
        raise Mismatch(
            f"its {a.heads} heads must divide the width of {width}",
            change(heads=math.gcd(width, a.heads)),
        )
    return width


def attention(a: declared.Attention, site: Site) -> Call:
    memory = site.width(1) if site.inputs[1:] else None
    return Call(
        modules.Attention, _split_width(a, site), a.heads, dropout=a.dropout, memory_width=memory
    )


def transformer(a: declared.Transformer, site: Site) -> Call:
    return Call(
        modules.Transformer,
        _split_width(a, site),
        a.heads,
        expansion=a.expansion,
        dropout=a.dropout,
    )
