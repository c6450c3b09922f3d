"""The hyperparameters that are stored with a model's weights. A recipe's [model] table sets them."""

from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta

type Probability = Annotated[float, Meta(ge=0, le=1)]
type Weight = Annotated[float, Meta(ge=0, le=1)]
type Logit = Annotated[float, Meta(ge=-100, le=100)]
type FrameCount = Annotated[int, Meta(ge=0)]
type MobileCropSize = Annotated[int, Meta(ge=64, le=512, multiple_of=16)]
type LargeCropSize = Annotated[int, Meta(ge=28, le=518, multiple_of=14)]
type SiamFCCropSize = Annotated[int, Meta(ge=127, le=512)]

# How far `mobile` and `large` zoom out in a global search. Training pairs use the same factor.
GLOBAL_SEARCH_ZOOM = 1.75
# The verifier's crop is the box scaled by this factor, in training and in tracking.
VERIFIER_BOX_SCALE = 1.05
# The segmenter's crop for a box prompt is the box scaled by this factor, in training and in inference.
SEGMENTER_BOX_SCALE = 1.45
# The shortest side of `mobile`'s reduced search, in pixels.
MIN_REDUCED_SEARCH_SIZE = 64


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="architecture"):
    """The base of every architecture's settings. A subclass's `tag` is the architecture's name."""

    @property
    def architecture(self) -> str:
        return str(self.__struct_config__.tag)

    def to_dict(self) -> dict[str, Any]:
        """Return every key, including `architecture`, in the form that `parse_settings` reads."""
        return msgspec.to_builtins(self)


class TrackerSettings(Settings, frozen=True, kw_only=True):
    """The settings that the tracking loop reads for every architecture. The defaults are those of `mobile`."""

    # Crop pixels between neighboring cells of the feature map.
    stride: ClassVar[int]

    # The side of the exemplar crop, which covers the box's context region.
    exemplar_size: int
    # The side of the search crop, at the exemplar's scale.
    search_size: int

    # The minimum number of frames between updates of the running template.
    template_update_interval: FrameCount = 4
    # The score above which a frame may update the running template.
    template_update_threshold: Probability = 0.75
    # The weight of the new appearance in an update of the running template.
    template_update_rate: Weight = 0.2

    # A logit is reduced by this weight times the excess of the target's mean logit over `reference_logit`.
    score_adaptation_weight: Annotated[float, Meta(ge=0, le=10)] = 0.55
    # The mean logit of a target whose scores are not adapted.
    reference_logit: Logit = -0.2

    # False for weights that have no trained verification head.
    supports_redetection: bool = True
    # The number of frames after a loss during which the local search continues.
    local_search_frames: FrameCount = 25
    # The score below which a target is lost.
    lost_threshold: Probability = 0.4
    # The score below which a tracked target becomes tentative.
    tentative_threshold: Probability = 0.6
    # The score above which a tentative target is confirmed.
    confirmed_threshold: Probability = 0.85
    # The score above which a global search's candidate becomes a proposal for the next frame.
    proposal_threshold: Probability = 0.2
    # What the score and the verification must both exceed to re-detect a target near its last location.
    redetection_threshold_near: Probability = 0.5
    # The same, anywhere else in the frame.
    redetection_threshold_far: Probability = 0.7


class BoxHeadSettings(TrackerSettings, frozen=True, kw_only=True):
    """The settings for decoding the output of a network that predicts a box for each cell."""

    # The position of the first cell, in crop pixels from the crop's edge.
    cell_offset: ClassVar[float]

    # The weight of the cosine window, against the cells' qualities divided by their maximum.
    window_weight: Weight = 0.4
    # The exponential penalty on a cell's change of log scale and log aspect ratio.
    size_penalty: Annotated[float, Meta(ge=0, le=100)] = 0.1
    # The maximum fraction by which the search size moves toward the predicted size in one frame.
    size_update_rate: Weight = 0.5
    # The fraction of the remaining difference that the reported size adds.
    output_size_gain: Weight = 0.3


class MobileSettings(BoxHeadSettings, frozen=True, kw_only=True, tag="mobile"):
    stride: ClassVar[int] = 16
    cell_offset: ClassVar[float] = 0.5

    exemplar_size: MobileCropSize = 144
    search_size: MobileCropSize = 208

    # The side of the reduced search crop, which is used while the target is confident and moves little.
    reduced_search_size: MobileCropSize = 144
    # The most cells that one side of a reduced search gains, and the other loses, to match the box's aspect ratio.
    reduced_search_max_aspect_cells: Annotated[int, Meta(ge=0)] = 3
    # The score above which a reduced search is sufficient.
    reduced_search_threshold: Probability = 0.75
    # The crop pixels that must remain between the box and each edge of a reduced search.
    reduced_search_margin: Annotated[float, Meta(ge=-256, le=256)] = 8

    # At or below this score, the verification head's logit is added to that of a local search.
    verification_threshold: Probability = 0.75

    def __post_init__(self) -> None:
        if not self.exemplar_size <= self.reduced_search_size <= self.search_size:
            raise ValueError(
                f"Expected exemplar_size <= reduced_search_size <= search_size, got {self.exemplar_size}, "
                f"{self.reduced_search_size} and {self.search_size}"
            )
        max_cells = (self.reduced_search_size - MIN_REDUCED_SEARCH_SIZE) // self.stride
        if self.reduced_search_max_aspect_cells > max_cells:
            raise ValueError(
                f"reduced_search_max_aspect_cells must be from 0 to {max_cells} "
                f"for reduced_search_size={self.reduced_search_size}"
            )


class LargeSettings(BoxHeadSettings, frozen=True, kw_only=True, tag="large"):
    stride: ClassVar[int] = 14
    cell_offset: ClassVar[float] = 7

    exemplar_size: LargeCropSize = 126
    search_size: LargeCropSize = 210
    # The number of DINOv2-small's layers that are kept.
    depth: Annotated[int, Meta(ge=1, le=12)] = 10

    # An update replaces the recent template, because keys and values cannot be averaged.
    template_update_rate: Annotated[float, Meta(ge=1, le=1)] = 1.0

    # Other defaults for the inherited fields.
    template_update_interval: FrameCount = 5
    template_update_threshold: Probability = 0.8
    score_adaptation_weight: Annotated[float, Meta(ge=0, le=10)] = 0.0
    reference_logit: Logit = 4.0
    window_weight: Weight = 0.35
    output_size_gain: Weight = 0.6

    def __post_init__(self) -> None:
        if self.search_size < self.exemplar_size:
            raise ValueError(f"search_size={self.search_size} must be at least exemplar_size={self.exemplar_size}")


class AlexNetSettings(TrackerSettings, frozen=True, kw_only=True, tag="alexnet"):
    stride: ClassVar[int] = 8

    exemplar_size: SiamFCCropSize = 127
    search_size: SiamFCCropSize = 255

    # The weight of the running template in the correlation kernel. The initial template has the rest.
    running_template_weight: Weight = 0.3
    # The logit is `cosine_scale` times the excess of the cosine with the running template over `cosine_threshold`.
    cosine_scale: Annotated[float, Meta(gt=0, le=1000)] = 20.0
    # The cosine whose logit is 0.
    cosine_threshold: Annotated[float, Meta(ge=-1, le=1)] = 0.35

    # Other defaults for the fields of TrackerSettings.
    template_update_interval: FrameCount = 2
    template_update_threshold: Probability = 0.8
    template_update_rate: Weight = 0.12
    score_adaptation_weight: Annotated[float, Meta(ge=0, le=10)] = 0.4
    reference_logit: Logit = 7.0
    local_search_frames: FrameCount = 10
    lost_threshold: Probability = 0.5
    tentative_threshold: Probability = 0.9
    confirmed_threshold: Probability = 0.99
    proposal_threshold: Probability = 0.1
    redetection_threshold_near: Probability = 0.6
    redetection_threshold_far: Probability = 0.8

    def __post_init__(self) -> None:
        if self.search_size <= self.exemplar_size:
            raise ValueError(f"search_size={self.search_size} must exceed exemplar_size={self.exemplar_size}")


class VerifierSettings(Settings, frozen=True, kw_only=True, tag="verifier"):
    # The side of the square that a box is resized to.
    size: Annotated[int, Meta(ge=32, le=256, multiple_of=16)] = 64


class SegmenterSettings(Settings, frozen=True, kw_only=True, tag="segmenter"):
    # The side of the crop. The mask has half this resolution.
    size: Annotated[int, Meta(ge=64, le=512, multiple_of=32)] = 128


type BackboneName = Literal[
    "mobile",
    "alexnet",
    "whale-branch",
    "koch",
    "compact",
    "patch",
    "pixels",
    "resnet18",
    "resnet34",
    "resnet50",
    "dinov2-small",
    "dinov2-base",
]
type HeadName = Literal["whale", "weighted-l1", "cosine", "distance", "two-channel", "two-branch"]


class MatcherSettings(Settings, frozen=True, kw_only=True, tag="matcher"):
    # The backbone.
    embedding: BackboneName = "mobile"
    # The verification head, which compares two embeddings.
    head: HeadName = "whale"
    # The side of the square that an image is resized to.
    size: Annotated[int, Meta(ge=16, le=1024)] = 128
    # Whether images are converted to grayscale.
    grey: bool = False
    # The number of ResNet stages that are kept.
    stages: Literal[1, 2, 3, 4] = 4
    # How the feature map is pooled.
    pooling: Literal["average", "max"] = "average"
    # The side of the pooling grid.
    cells: Annotated[int, Meta(ge=1)] = 1
    # The embedding dimension after a linear projection, or 0 for no projection.
    features: Annotated[int, Meta(ge=0, le=8192)] = 0
    # Whether the backbone's graph is quantized to int8.
    eight_bit: bool = False
    # The scales of test-time augmentation. A negative scale also flips the image horizontally.
    zooms: Annotated[tuple[float, ...], Meta(min_length=1)] = (1.0,)
    # The class names of a classifier. Training sets them.
    classes: tuple[str, ...] = ()
    # The log-likelihood ratio of a match is `slope` times the head's logit, plus `offset`. Training fits both.
    slope: float = 1.0
    offset: float = 0.0

    @property
    def normalizes_embeddings(self) -> bool:
        """Whether embeddings are scaled to a mean square of 1."""
        return bool(self.features) or self.head == "cosine"

    def __post_init__(self) -> None:
        if not all(1 <= abs(zoom) <= 2 for zoom in self.zooms):
            raise ValueError("zooms must be from 1 to 2, or from -1 to -2 for a flipped image")
        if self.head in ("two-channel", "two-branch") and (self.embedding != "pixels" or self.features):
            raise ValueError(f'head = "{self.head}" compares raw images, so it requires embedding = "pixels"')
