"""The recipe keys of the trackers."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from siamfc.errors import InputError
from siamfc.models.registry import find_weights
from siamfc.models.settings import Probability, Settings, TrackerSettings
from siamfc.train.data.layouts import Layout
from siamfc.train.recipe import Multiplier, PositiveInt, Recipe, StrictModel
from siamfc.train.tracking.device_pair_settings import DevicePairSettings
from siamfc.train.tracking.pair_settings import PairSettings

# The number of objects of one class that the verifier's sampler draws together, as each other's negatives.
IDENTITY_GROUP_SIZE = 8


class DatasetConfig(StrictModel, frozen=True, kw_only=True):
    """One [[data]] table."""

    # The dataset's directory or file, relative to --data.
    path: str
    # By default, the layout is detected from the contents of `path`.
    layout: Layout | None = None
    # The sampling frequency, relative to the other datasets.
    weight: Annotated[float, Meta(gt=0, le=1e12)] = 1.0
    # The maximum number of frames between the initial exemplar and the search crop.
    max_gap: PositiveInt = 100
    # For the device sampler: overrides device_pairs.replacement_probability.
    replacement_probability: Probability | None = None


class TrackerRecipe(Recipe, frozen=True, kw_only=True):
    # The number of pairs in one validation.
    validation_pairs: PositiveInt = 512
    # The mean number of times that a pair is trained on. Above 1, batches are drawn from a replay buffer.
    replay_factor: PositiveInt = 1
    # "cpu" makes one pair at a time, as [pairs] specifies. "device" renders whole batches on the training device, as
    # [device_pairs] specifies; it is meant for a GPU, and requires all the decoded images to fit in --cache-gb.
    sampler: Literal["cpu", "device"] = "cpu"
    # On CUDA, whether torch.compile fuses the kernels of the device sampler and of `large`. It requires Triton.
    compile: bool = False
    pairs: PairSettings = PairSettings()
    device_pairs: DevicePairSettings = DevicePairSettings()
    data: Annotated[list[DatasetConfig], Meta(min_length=1)]

    def __post_init__(self) -> None:
        if self.sampler == "device":
            if self.pairs != PairSettings() or self.replay_factor > 1:
                raise ValueError('[pairs] and replay_factor require sampler = "cpu"; use [device_pairs]')
            return
        overrides_replacement = any(config.replacement_probability is not None for config in self.data)
        if self.device_pairs != DevicePairSettings() or overrides_replacement or self.compile:
            raise ValueError('[device_pairs], replacement_probability and compile require sampler = "device"')

    def inherit_settings(self, initial_settings: Settings) -> dict[str, Any]:
        if initial_settings.architecture != self.architecture:
            raise InputError(
                f"{find_weights(self.start_from)} holds {initial_settings.architecture} weights, "
                f"not {self.architecture}."
            )
        if not isinstance(initial_settings, TrackerSettings):
            return initial_settings.to_dict()
        # Training adds the verification head that a converted siamfc-pytorch checkpoint lacks.
        return initial_settings.to_dict() | {"supports_redetection": True}


class BoxHeadLossWeights(StrictModel, frozen=True, kw_only=True):
    """The [loss_weights] that `mobile` and `large` share."""

    # The IoU, center and size errors of the boxes of the cells near the target.
    box: Multiplier = 2
    # The quality focal loss of every cell's score.
    quality: Multiplier = 2
    # The cross-entropy of the softmax over cells.
    ranking: Multiplier = 0.3


class MobileLossWeights(BoxHeadLossWeights, frozen=True, kw_only=True):
    """The [loss_weights] table of `mobile`."""

    # The cross-entropy of the best cell's calibrated score.
    calibration: Multiplier = 0.1
    # The verification head's cross-entropy on the best box and a hard negative.
    verification: Multiplier = 0.3


class MobileRecipe(TrackerRecipe, frozen=True, kw_only=True):
    loss_weights: MobileLossWeights = MobileLossWeights()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pairs.search_size is not None:
            raise ValueError("pairs.search_size is for alexnet; mobile trains at model.search_size")


class LargeLossWeights(BoxHeadLossWeights, frozen=True, kw_only=True):
    """The [loss_weights] table of `large`."""

    # The cross-entropy of the probability that a token's box is on the target.
    presence: Multiplier = 0.5
    # The cross-entropy and Dice losses of the mask.
    mask: Multiplier = 1


class LargeRecipe(TrackerRecipe, frozen=True, kw_only=True):
    # Only the device sampler renders masks.
    sampler: Literal["device"] = "device"
    # The probability of dropping a residual branch of the last layer. It falls linearly toward the first.
    drop_path_rate: Annotated[float, Meta(ge=0, lt=1)] = 0.1
    loss_weights: LargeLossWeights = LargeLossWeights()


class AlexNetLossWeights(StrictModel, frozen=True, kw_only=True):
    """The [loss_weights] table of `alexnet`."""

    # SiamFC's balanced logistic loss on the response map.
    response: Multiplier = 1
    # The logistic loss on each exemplar's peak response in the batch's other search crops.
    batch_negatives: Multiplier = 0.25
    # The verification head's cross-entropy on the peak and a hard negative.
    verification: Multiplier = 1


class AlexNetRecipe(TrackerRecipe, frozen=True, kw_only=True):
    loss_weights: AlexNetLossWeights = AlexNetLossWeights()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pairs.template_swap_probability:
            raise ValueError("pairs.template_swap_probability is for mobile; alexnet trains on one exemplar")
        if self.model:
            raise ValueError("alexnet does not accept a [model] table")


class VerifierLossWeights(StrictModel, frozen=True, kw_only=True):
    """The [loss_weights] table of `verifier`."""

    # The softmax cross-entropy of each embedding's cosines with those of the whole batch, with a margin.
    margin: Multiplier = 1
    # The verification head's cross-entropy within each group of one class, and on off-target boxes.
    verification: Multiplier = 3


class VerifierRecipe(TrackerRecipe, frozen=True, kw_only=True):
    sampler: Literal["device"] = "device"
    loss_weights: VerifierLossWeights = VerifierLossWeights()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.batch_size % IDENTITY_GROUP_SIZE or self.validation_pairs % IDENTITY_GROUP_SIZE:
            raise ValueError(f"batch_size and validation_pairs must be multiples of {IDENTITY_GROUP_SIZE}")
