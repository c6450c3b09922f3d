"""The `matcher` architecture: any backbone, pooled to one embedding for each image, and any verification head."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from siamfc.errors import InputError
from siamfc.models.settings import BackboneName, HeadName, MatcherSettings
from siamfc.networks.backbones.alexnet import AlexNetBackbone
from siamfc.networks.backbones.compact import CompactBackbone
from siamfc.networks.backbones.dinov2 import Dinov2Backbone
from siamfc.networks.backbones.koch import KochBackbone
from siamfc.networks.backbones.mobilenet import MobileNetBackbone
from siamfc.networks.backbones.patch import PatchBackbone, PixelBackbone
from siamfc.networks.backbones.piotte import PiotteBackbone
from siamfc.networks.backbones.resnet import ResNetBackbone
from siamfc.networks.base import Backbone, ExportSpec, Network, make_example_images
from siamfc.networks.heads.metric import COSINE_SCALE, COSINE_THRESHOLD, CosineHead, DistanceHead, WeightedL1Head
from siamfc.networks.heads.pairwise import PairwiseVerificationHead
from siamfc.networks.heads.two_channel import TwoBranchHead, TwoChannelHead
from siamfc.networks.layers import ConvNorm

BACKBONES: dict[BackboneName, Callable[[MatcherSettings], Backbone]] = {
    "mobile": lambda settings: MobileNetBackbone(),
    "alexnet": lambda settings: AlexNetBackbone(),
    "whale-branch": lambda settings: PiotteBackbone(),
    "koch": lambda settings: KochBackbone(settings.size),
    "compact": lambda settings: CompactBackbone(),
    "patch": lambda settings: PatchBackbone(settings.size),
    "pixels": lambda settings: PixelBackbone(settings.size),
    "resnet18": lambda settings: ResNetBackbone(settings.embedding, settings.stages),
    "resnet34": lambda settings: ResNetBackbone(settings.embedding, settings.stages),
    "resnet50": lambda settings: ResNetBackbone(settings.embedding, settings.stages),
    "dinov2-small": lambda settings: Dinov2Backbone(settings.embedding, settings.size),
    "dinov2-base": lambda settings: Dinov2Backbone(settings.embedding, settings.size),
}
# Each is called with the embedding dimension.
HEADS: dict[HeadName, Callable[[int], nn.Module]] = {
    "whale": PairwiseVerificationHead,
    "weighted-l1": WeightedL1Head,
    "cosine": lambda dimension: CosineHead(),
    "distance": lambda dimension: DistanceHead(),
    "two-channel": TwoChannelHead,
    "two-branch": TwoBranchHead,
}


class MatcherNetwork(Network):
    settings: MatcherSettings

    def __init__(self, settings: MatcherSettings) -> None:
        super().__init__()
        self.settings = settings
        try:
            self.embedding = BACKBONES[settings.embedding](settings)
            with torch.no_grad():
                map_size = self.embedding.eval()(make_example_images(1, settings.size)).shape[-1]
        except RuntimeError:
            raise InputError(f"size={settings.size} is too small for embedding={settings.embedding!r}.") from None
        self.train()

        # The largest pooling windows that tile the map evenly, overlapping where they must.
        grid_size = min(settings.cells, map_size)
        pool_stride = map_size // grid_size
        pool_size = map_size - (grid_size - 1) * pool_stride
        pool_type = nn.MaxPool2d if settings.pooling == "max" else nn.AvgPool2d
        self.pool = pool_type(pool_size, pool_stride)

        self.embedding_dimension = settings.features or self.embedding.channels * grid_size**2
        self.neck: nn.Module = nn.Identity()
        if settings.features:
            self.neck = ConvNorm(self.embedding.channels, settings.features, grid_size, relu=False, pad=False)
        self.head = HEADS[settings.head](self.embedding_dimension)
        if isinstance(self.head, PairwiseVerificationHead) and settings.normalizes_embeddings:
            self.head.initialize_as_cosine(COSINE_SCALE, COSINE_THRESHOLD)
        if settings.classes:
            self.classifier = nn.Linear(self.embedding_dimension, len(settings.classes))

    def pool_features(self, feature_maps: Tensor) -> Tensor:
        return self.neck(self.pool(feature_maps)).flatten(1).float()

    def normalize_embeddings(self, pooled_features: Tensor) -> Tensor:
        """Scale each row to a mean square of 1, if the settings require it."""
        if not self.settings.normalizes_embeddings:
            return pooled_features
        return functional.normalize(pooled_features) * self.embedding_dimension**0.5

    def embed(self, images: Tensor) -> Tensor:
        return self.normalize_embeddings(self.pool_features(self.embedding(images)))

    def compare(self, a: Tensor, b: Tensor) -> Tensor:
        """Return the logit that embeddings `a` and `b` are of one identity."""
        with torch.autocast(a.device.type, enabled=False):
            return self.head(a, b)

    def classify(self, images: Tensor) -> Tensor:
        """Return the probability of each of `settings.classes`."""
        return self.classifier(self.pool_features(self.embedding(images))).float().softmax(1)

    def get_export_specs(self) -> dict[str, ExportSpec]:
        images = make_example_images(2, self.settings.size)
        embeddings = (torch.zeros(2, self.embedding_dimension), torch.ones(2, self.embedding_dimension))
        specs = {
            "embed": ExportSpec(self.embed, (images,), ((0,),), self.settings.eight_bit),
            "compare": ExportSpec(self.compare, embeddings, ((0,), (0,))),
        }
        if self.settings.classes:
            specs["classify"] = specs["embed"]._replace(method=self.classify)
        return specs
