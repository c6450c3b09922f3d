"""What the localizers of networks that regress a box have in common."""

import numpy as np

from siamfc.errors import InputError
from siamfc.models.settings import GLOBAL_SEARCH_ZOOM, BoxHeadSettings
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.target import Origin, SearchRegion

# The fraction of a global search's side that counts as covered. A target at the crop's edge is partly outside it.
TILE_COVERAGE = 0.85


class BoxHeadLocalizer[Template, Features](Localizer[Template, Features]):
    """Its global search is a search crop that is zoomed out by `GLOBAL_SEARCH_ZOOM`."""

    def __init__(self, settings: BoxHeadSettings) -> None:
        super().__init__(settings)
        self.tile_size = TILE_COVERAGE * GLOBAL_SEARCH_ZOOM * settings.search_size / settings.exemplar_size

    def compute_region_scale(self, region: SearchRegion[Template]) -> float:
        """Return the frame pixels per pixel of the region's search crop."""
        scale = self.compute_crop_scale(region.box)
        return scale * GLOBAL_SEARCH_ZOOM if region.origin is Origin.GLOBAL_SEARCH else scale


def reject_scales(settings: BoxHeadSettings, scales: int | None) -> None:
    if scales is not None:
        raise InputError(
            f"scales={scales} applies only to alexnet models; {settings.architecture} regresses the box's size."
        )


def concatenate_batches(arrays: list[np.ndarray]) -> np.ndarray:
    """Like `np.concatenate`, without copying a single array."""
    return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]
