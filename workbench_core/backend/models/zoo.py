"""Our models that no graph can state. They use torch and torchvision alone: scripts copy them."""

import torch
import torchvision
from torch import Tensor, nn

from workbench_core.backend.data.tokens import END, PADDING, START


class Seq2Seq(nn.Module):
    """A bidirectional GRU reads, and a GRU with Luong's attention writes."""

    def __init__(
        self, sources: int, targets: int, longest: int, width: int = 64, dropout: float = 0.1
    ) -> None:
        super().__init__()
        self.longest = longest
        self.source_embedding = nn.Embedding(sources, width, padding_idx=PADDING)
        self.encoder = nn.GRU(width, width, batch_first=True, bidirectional=True)
        self.bridge = nn.Linear(2 * width, 2 * width)
        self.target_embedding = nn.Embedding(targets, width, padding_idx=PADDING)
        self.decoder = nn.GRU(width, 2 * width, batch_first=True)
        self.key = nn.Linear(2 * width, 2 * width, bias=False)
        self.combine = nn.Linear(4 * width, 2 * width)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(2 * width, targets)

    def forward(
        self, source: Tensor, target: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Given the target, scores for each of its tokens. Else a translation and its attention."""
        source = source.long()
        lengths = (source != PADDING).sum(dim=1).clamp(min=1)
        words = self.dropout(self.source_embedding(source))
        # Packed, or the backward direction would start in the padding.
        packed = nn.utils.rnn.pack_padded_sequence(words, lengths.cpu(), True, False)
        read, ends = self.encoder(packed)
        memory = nn.utils.rnn.pad_packed_sequence(read, True, total_length=source.shape[1])[0]
        blank = torch.arange(source.shape[1], device=source.device) >= lengths[:, None]
        state = self.bridge(torch.cat(list(ends), dim=1)).tanh()[None].to(words.dtype)
        context, token = (memory, self.key(memory), blank), torch.full_like(source[:, :1], START)
        if target is not None:
            return self.write(torch.cat([token, target[:, :-1]], dim=1), state, *context)[0]
        tokens: list[Tensor] = []
        looks, ended = [], torch.zeros_like(token, dtype=torch.bool)
        while len(tokens) < self.longest and not ended.all():
            scores, look, state = self.write(token, state, *context)
            token = scores.argmax(dim=2).masked_fill(ended, PADDING)
            ended = ended | (token == END)
            tokens.append(token)
            looks.append(look)
        return torch.cat(tokens, dim=1), torch.cat(looks, dim=1)

    def write(
        self, before: Tensor, state: Tensor, memory: Tensor, keys: Tensor, blank: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        queries, state = self.decoder(self.dropout(self.target_embedding(before)), state)
        attention = (queries @ keys.mT).masked_fill(blank[:, None], -torch.inf).softmax(dim=2)
        both = torch.cat([queries, attention @ memory], dim=2)
        return self.head(self.dropout(self.combine(both).tanh())), attention, state


def small_mask_rcnn(num_classes: int, side: int, width: int = 32, proposals: int = 16) -> nn.Module:
    """torchvision's Mask R-CNN with one feature map, narrow heads and few proposals."""
    parts, ops = torchvision.models.detection, torchvision.ops
    widths, strides = [3, width // 2, width, width, 2 * width, 2 * width, width], [2, 2, 1, 2, 1, 1]
    backbone = nn.Sequential(
        *(
            ops.Conv2dNormActivation(before, after, stride=stride, inplace=None)
            for before, after, stride in zip(widths, widths[1:], strides, strict=False)
        )
    )
    vars(backbone)["out_channels"] = width
    sizes = tuple(round(side * share) for share in (0.15, 0.3, 0.45, 0.7))
    return parts.MaskRCNN(
        backbone,
        rpn_anchor_generator=parts.rpn.AnchorGenerator((sizes,), ((0.4, 1.0, 2.5),)),
        rpn_pre_nms_top_n_train=6 * proposals,
        rpn_pre_nms_top_n_test=6 * proposals,
        rpn_post_nms_top_n_train=2 * proposals,
        rpn_post_nms_top_n_test=proposals,
        rpn_batch_size_per_image=4 * proposals,
        box_roi_pool=ops.MultiScaleRoIAlign(["0"], 4, 1),
        box_head=parts.faster_rcnn.TwoMLPHead(16 * width, 4 * width),
        box_predictor=parts.faster_rcnn.FastRCNNPredictor(4 * width, num_classes),
        box_batch_size_per_image=proposals,
        mask_roi_pool=ops.MultiScaleRoIAlign(["0"], 7, 1),
        mask_head=parts.mask_rcnn.MaskRCNNHeads(width, (width, width), 1),
        mask_predictor=parts.mask_rcnn.MaskRCNNPredictor(width, width, num_classes),
    )
