"""The `mobile` architecture: a MobileNetV4 backbone, point-wise correlation, and an anchor-free box head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.models.settings import MobileSettings
from siamfc.networks.backbones.mobilenet import MobileNetBackbone
from siamfc.networks.base import ExportSpec, Network, make_example_images
from siamfc.networks.heads.pairwise import PairwiseVerificationHead
from siamfc.networks.layers import ConvNorm, to_channels_last_memory

# A template is the features at a 6 by 6 grid of points: 4 by 4 inside the box, and a ring of context around it.
GRID_SIZE = 6
POINT_COUNT = GRID_SIZE * GRID_SIZE
# Each row of a template has one point's features, followed by the box's log width and log height.
SIZE_COLUMN_COUNT = 2
# The factors that bring the two softmax maps to about the magnitude of the similarities.
POINT_ATTENTION_SCALE = 8
CELL_ATTENTION_SCALE = 4
MAX_LOG_SIZE_CHANGE = 3


class HeadBlock(nn.Sequential):
    """A residual block of two depthwise-separable convolutions."""

    def __init__(self, channels: int) -> None:
        super().__init__(
            ConvNorm(channels, channels, 3, groups=channels, relu=False),
            ConvNorm(channels, channels),
            ConvNorm(channels, channels, 3, groups=channels, relu=False),
            ConvNorm(channels, channels, relu=False),
        )

    def forward(self, x: Tensor) -> Tensor:
        return (x + super().forward(x)).relu()


class MobileTrackerNetwork(Network):
    """Matches a search crop against two templates: the initial one, which cannot drift, and a running average.

    `templates` (N, 2 * POINT_COUNT, channels + SIZE_COLUMN_COUNT) is those two, concatenated along axis 1. `boxes`
    (N, 4) are the center's offset from the crop's center, then the width and height, in crop pixels.
    """

    settings: MobileSettings
    embedding: MobileNetBackbone
    grid: Tensor

    def __init__(self, settings: MobileSettings) -> None:
        super().__init__()
        self.settings = settings
        self.embedding = MobileNetBackbone()
        channels = self.embedding.channels

        # The template's points, in box sizes from the box's center.
        offsets = (torch.arange(GRID_SIZE) - (GRID_SIZE - 1) / 2) / (GRID_SIZE - 2)
        self.register_buffer("grid", torch.stack(torch.meshgrid(offsets, offsets, indexing="xy"), -1), persistent=False)

        self.log_inverse_temperature = nn.Parameter(torch.tensor([10.0, 10.0]).log())
        self.correlation_projection = ConvNorm(2 * (3 * POINT_COUNT + SIZE_COLUMN_COUNT), channels, relu=False)
        self.feature_projection = ConvNorm(channels, channels, relu=False)
        self.head = nn.Sequential(*(HeadBlock(channels) for _ in range(3)))
        # The quality logit, the center offset and the log size change.
        self.output = nn.Conv2d(channels, 5, 1)
        nn.init.normal_(self.output.weight, std=0.01)
        self.output.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))
        # The slope and offset that map a cell's quality logit to the logit that its box is on the target.
        self.calibration = nn.Parameter(torch.tensor([3.0, 3.0]))
        self.verifier = PairwiseVerificationHead(4 * channels)

    def extract_template(self, exemplars: Tensor, box_sizes: Tensor) -> Tensor:
        """Return the template of the box of `box_sizes` (N, 2) at the center of each exemplar crop."""
        return self.sample_template(self.embedding(exemplars), functional.pad(box_sizes, (2, 0)))

    def sample_template(self, features: Tensor, boxes: Tensor) -> Tensor:
        """Return the template of `boxes` in a crop's `features`."""
        stride = self.embedding.stride
        points = self.grid * boxes[:, None, None, 2:] + boxes[:, None, None, :2] + (stride - 1) / 2
        row_count, column_count = features.shape[2:]
        grid = torch.stack([points[..., 0] / column_count, points[..., 1] / row_count], -1) / (stride / 2)
        sampled = functional.grid_sample(features.float(), grid, padding_mode="border", align_corners=False)
        log_sizes = (boxes[:, 2:] / (self.settings.exemplar_size / 2)).log()[:, None].expand(-1, POINT_COUNT, -1)
        return torch.cat([functional.normalize(sampled.flatten(2).transpose(1, 2), dim=2), log_sizes], 2)

    def blend_template(self, templates: Tensor, new_templates: Tensor, weights: Tensor) -> Tensor:
        """Return `templates` with each running template moved toward a new one by `weights` (N,)."""
        blended = templates[:, POINT_COUNT:].lerp(new_templates, weights[:, None, None])
        point_features, log_sizes = blended.split(self.embedding.channels, 2)
        running = torch.cat([functional.normalize(point_features, dim=2), log_sizes], 2)
        return torch.cat([templates[:, :POINT_COUNT], running], 1)

    def verify(self, templates: Tensor, candidate_templates: Tensor) -> Tensor:
        """Return the logits (N, 2) that each candidate is the object of the initial and of the running template."""
        point_features = torch.cat([templates, candidate_templates], 1)[:, :, :-SIZE_COLUMN_COUNT]
        inside_box = point_features.unflatten(1, (3, GRID_SIZE, GRID_SIZE))[:, :, 1:-1, 1:-1]
        quadrant_means = inside_box.unflatten(3, (2, 2)).unflatten(2, (2, 2)).mean((3, 5))
        # Scaled so that each feature has a magnitude of about 1.
        embeddings = quadrant_means.flatten(2) * self.embedding.channels**0.5
        return self.verifier(embeddings[:, :2], embeddings[:, 2:])

    def forward(self, features: Tensor, templates: Tensor) -> tuple[Tensor, Tensor]:
        """Return each cell's quality logit (N, cells) and box (N, 4, cells), for search features of any size.

        Each box's center is an offset from its own cell's center.
        """
        log_sizes = templates[:, ::POINT_COUNT, -SIZE_COLUMN_COUNT:]
        correlation = self._correlate(features, templates[:, :, :-SIZE_COLUMN_COUNT], log_sizes)
        x = self.feature_projection(features) + self.correlation_projection(correlation)
        x = self.head(x.relu())
        with torch.autocast(x.device.type, enabled=False):
            logits, offsets, log_size_changes = self.output(x.float()).flatten(2).split([1, 2, 2], 1)
        log_size_changes = log_size_changes.clamp(-MAX_LOG_SIZE_CHANGE, MAX_LOG_SIZE_CHANGE)
        sizes = (log_sizes.mean(1)[:, :, None] + log_size_changes).exp() * (self.settings.exemplar_size / 2)
        return logits[:, 0], torch.cat([offsets * self.embedding.stride, sizes], 1)

    def _correlate(self, features: Tensor, point_features: Tensor, log_sizes: Tensor) -> Tensor:
        """Return maps of each cell's cosine similarity to each point, its softmax along each axis, and the sizes."""
        similarity = (point_features @ functional.normalize(features.flatten(2), dim=1)).float()
        inverse_temperature = self.log_inverse_temperature.exp()
        point_attention = (similarity * inverse_temperature[0]).softmax(1) * POINT_ATTENTION_SCALE
        # In the softmax over cells, distractors compete with the target.
        cell_attention = (similarity * inverse_temperature[1]).softmax(2) * CELL_ATTENTION_SCALE
        # Added as a bias instead of as maps, the sizes would take ONNX Runtime out of its blocked layout.
        size_maps = log_sizes.flatten(1)[:, :, None].expand(-1, -1, similarity.shape[2])
        maps = torch.cat([similarity, point_attention, cell_attention, size_maps], 1)
        return to_channels_last_memory(maps.unflatten(2, features.shape[2:]))

    def calibrate(self, logits: Tensor) -> Tensor:
        return logits * self.calibration[0] + self.calibration[1]

    def search(self, search_crops: Tensor, templates: Tensor) -> Tensor:
        """Return one array (N, 6 + channels, cells), in the layout that `inference.mobile_graphs` unpacks."""
        features = self.embedding(search_crops)
        logits, boxes = self(features, templates)
        return torch.cat([logits[:, None].sigmoid(), boxes, self.calibrate(logits[:, None]), features.flatten(2)], 1)

    def update_template(self, templates: Tensor, features: Tensor, boxes: Tensor, weights: Tensor) -> Tensor:
        """Blend in the contents of `boxes` from a search's own `features`, so that no other crop is embedded."""
        return self.blend_template(templates, self.sample_template(features, boxes), weights)

    def verify_candidate(self, templates: Tensor, features: Tensor, boxes: Tensor) -> Tensor:
        return self.verify(templates, self.sample_template(features, boxes))

    def get_export_specs(self) -> dict[str, ExportSpec]:
        channels = self.embedding.channels
        stride = self.embedding.stride
        map_size = self.settings.search_size // stride
        exemplars = make_example_images(2, self.settings.exemplar_size)
        search_crops = make_example_images(2, self.settings.search_size)
        templates = torch.zeros(2, 2 * POINT_COUNT, channels + SIZE_COLUMN_COUNT)
        roi_inputs = (templates[:1], torch.zeros(1, channels, map_size, map_size), torch.ones(1, 4))
        return {
            "template": ExportSpec(self.extract_template, (exemplars, torch.ones(2, 2)), ((0,), (0,))),
            "search": ExportSpec(self.search, (search_crops, templates), ((0,), (0,)), size_multiple=stride),
            "update_template": ExportSpec(self.update_template, (*roi_inputs, torch.ones(1)), ((), (2, 3), (), ())),
            "verify_candidate": ExportSpec(self.verify_candidate, roi_inputs, ((), (2, 3), ())),
        }
