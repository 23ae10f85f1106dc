"""The built-in models that cannot be drawn as graphs. Exported scripts hold copies of them."""

from itertools import pairwise

import torch
import torchvision
from torch import Tensor, nn

from workbench_core.backend.data.tokens import END, PADDING, START


class Seq2Seq(nn.Module):
    """A translator: a bidirectional GRU encoder, and a GRU decoder with Luong's attention.

    `sources` and `targets` are the sizes of the two vocabularies. `longest` is the most tokens
    that a translation may have.
    """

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
        """With a target, the scores for each of its tokens, by teacher forcing.

        Without one, a greedy translation and its attention weights.
        """
        source = source.long()
        state, memory, is_padding = self.encode(source)
        keys = self.key(memory)
        token = torch.full_like(source[:, :1], START)
        if target is not None:
            previous = torch.cat([token, target[:, :-1]], dim=1)
            return self.decode(previous, state, memory, keys, is_padding)[0]
        tokens: list[Tensor] = []
        attentions = []
        ended = torch.zeros_like(token, dtype=torch.bool)
        while len(tokens) < self.longest and not ended.all():
            scores, attention, state = self.decode(token, state, memory, keys, is_padding)
            token = scores.argmax(dim=2).masked_fill(ended, PADDING)
            ended = ended | (token == END)
            tokens.append(token)
            attentions.append(attention)
        return torch.cat(tokens, dim=1), torch.cat(attentions, dim=1)

    def encode(self, source: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The decoder's first state, the encoder's outputs, and a mask of the padding."""
        lengths = (source != PADDING).sum(dim=1).clamp(min=1)
        embedded = self.dropout(self.source_embedding(source))
        # The backward direction must not start in the padding. Packing sees to that, but it needs
        # the lengths on the host, which would have to wait for a GPU.
        if source.is_cuda:
            memory, final_states = self.read_from_both_ends(embedded, lengths)
        else:
            memory, final_states = self.read_packed(embedded, lengths)
        is_padding = torch.arange(source.shape[1], device=source.device) >= lengths[:, None]
        state = self.bridge(final_states).tanh()[None].to(embedded.dtype)
        return state, memory, is_padding

    def read_packed(self, embedded: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The encoder's outputs, and the final states of its two directions side by side."""
        packed = nn.utils.rnn.pack_padded_sequence(
            embedded, lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        outputs, final_states = self.encoder(packed)
        memory, _ = nn.utils.rnn.pad_packed_sequence(
            outputs, batch_first=True, total_length=embedded.shape[1]
        )
        return memory, torch.cat(list(final_states), dim=1)

    def read_from_both_ends(self, embedded: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The same without packing. The backward direction reads a copy with the padding first."""
        count, longest, width = embedded.shape
        positions = torch.arange(longest, device=embedded.device)[None, :, None]
        lengths = lengths[:, None, None]
        padding_first = embedded.take_along_dim((positions + lengths) % longest, dim=1)
        outputs, _ = self.encoder(torch.cat([embedded, padding_first]))
        forwards = outputs[:count, :, :width]
        backwards = outputs[count:, :, width:]
        backwards = backwards.take_along_dim((positions - lengths) % longest, dim=1)
        last_forwards = forwards.take_along_dim(lengths - 1, dim=1)
        final_states = torch.cat([last_forwards[:, 0], backwards[:, 0]], dim=1)
        return torch.cat([forwards, backwards], dim=2), final_states

    def decode(
        self, previous: Tensor, state: Tensor, memory: Tensor, keys: Tensor, is_padding: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The scores of the tokens that follow `previous`, the attention, and the new state."""
        queries, state = self.decoder(self.dropout(self.target_embedding(previous)), state)
        attention = (queries @ keys.mT).masked_fill(is_padding[:, None], -torch.inf).softmax(dim=2)
        with_context = torch.cat([queries, attention @ memory], dim=2)
        return self.head(self.dropout(self.combine(with_context).tanh())), attention, state


def small_mask_rcnn(num_classes: int, side: int, width: int = 32, proposals: int = 16) -> nn.Module:
    """torchvision's Mask R-CNN with one feature map, narrow heads and few proposals."""
    detection = torchvision.models.detection
    ops = torchvision.ops
    channels = [3, width // 2, width, width, 2 * width, 2 * width, width]
    strides = [2, 2, 1, 2, 1, 1]
    backbone = nn.Sequential()
    for (inputs, outputs), stride in zip(pairwise(channels), strides, strict=True):
        backbone.append(ops.Conv2dNormActivation(inputs, outputs, stride=stride, inplace=None))
    vars(backbone)["out_channels"] = width  # MaskRCNN reads this.
    anchor_sizes = tuple(round(side * share) for share in (0.15, 0.3, 0.45, 0.7))
    return detection.MaskRCNN(
        backbone,
        rpn_anchor_generator=detection.rpn.AnchorGenerator((anchor_sizes,), ((0.4, 1.0, 2.5),)),
        rpn_pre_nms_top_n_train=6 * proposals,
        rpn_pre_nms_top_n_test=6 * proposals,
        rpn_post_nms_top_n_train=2 * proposals,
        rpn_post_nms_top_n_test=proposals,
        rpn_batch_size_per_image=4 * proposals,
        box_roi_pool=ops.MultiScaleRoIAlign(["0"], 4, 1),
        box_head=detection.faster_rcnn.TwoMLPHead(16 * width, 4 * width),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(4 * width, num_classes),
        box_batch_size_per_image=proposals,
        mask_roi_pool=ops.MultiScaleRoIAlign(["0"], 7, 1),
        mask_head=detection.mask_rcnn.MaskRCNNHeads(width, (width, width), 1),
        mask_predictor=detection.mask_rcnn.MaskRCNNPredictor(width, width, num_classes),
    )
