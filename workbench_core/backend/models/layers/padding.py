"""The layers for batches of texts that are padded to one length."""

from workbench_core.backend.models import padding_modules
from workbench_core.backend.models.call import Call
from workbench_core.backend.models.layer_context import LayerContext, Mismatch, fix_by_inserting
from workbench_core.spec.catalog import layer_options as declared


def padding_mask(options: declared.PaddingMask, context: LayerContext) -> Call:
    if len(context.shape) != 1:
        raise Mismatch(
            "it needs a row of ids, such as the input of a model for texts",
            fix_by_inserting("flatten"),
        )
    if options.padding_id != "auto":
        return Call(padding_modules.PaddingMask, options.padding_id)
    return Call(padding_modules.PaddingMask, context.size("padding_id") or 0)


def masked_pool(options: declared.MaskedPool, context: LayerContext) -> Call:
    context.sequence_width()
    if len(context.inputs) > 1 and context.inputs[1] != context.shape[:1]:
        raise Mismatch("its second input must be a mask, with one value for each token")
    return Call(padding_modules.MaskedPool, options.reduce)
