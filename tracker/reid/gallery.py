"""The public gallery of enrolled identities."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from natsort import natsorted

from siamfc.errors import InputError
from siamfc.models.registry import find_weights
from siamfc.reid.discovery import Photo
from siamfc.reid.enrollment import EnrollmentResult, LabeledImage, enroll_batch, enroll_photos
from siamfc.reid.local_features import EXTRACTOR_PATH
from siamfc.reid.matcher import DEFAULT_MODEL, Matcher, resolve_model_alias
from siamfc.reid.open_set import KAGGLE_UNKNOWN_LABEL, UNKNOWN_LABEL, is_known_identity
from siamfc.reid.preprocessing import ImageInput, PreprocessedImage, load_and_crop, preprocess_with_thumbnail
from siamfc.reid.queries import embed_photos, make_query, make_track_queries
from siamfc.reid.search import GallerySnapshot, Match, QueryResult, SearchOptions
from siamfc.reid.store import GalleryStore

# The scores are calibrated again when the photos that were added or removed since are this fraction of the gallery.
RECALIBRATION_FRACTION = 1 / 3


class Gallery:
    """Enrolled photos and their matcher, in one file. Use it as a context manager, or call `close`.

    An image is the path of a file, a Pillow image, or a `uint8` array: BGR, BGRA or gray. A box is x, y, w, h in pixels
    counted from 0.
    Each change is saved immediately, and changes by other processes are visible to the next query.

    Args:
        path: The gallery file.
        model: "general", "whale" or the path of a matcher's weights file. A new gallery stores a copy of the weights;
            the default is "general". An existing gallery uses its copy, which `model` must equal if it is given.
        threads: The number of threads for the network on a CPU. The default is the number of cores, up to 4.
        device: "cpu" for ONNX Runtime, or "cuda" or "cuda:N" for PyTorch, which requires the `train` extra.
        create: Whether to create the file if it does not exist.

    Raises:
        InputError: If the file is missing and `create` is false, if it is damaged, not a gallery or from a newer
            version, or if `model` is not a matcher or differs from the gallery's.
    """

    def __init__(
        self,
        path: str | Path,
        model: str | Path | None = None,
        threads: int | None = None,
        device: str = "cpu",
        create: bool = True,
    ) -> None:
        self.path = Path(path)
        self._threads = threads
        self._device = device
        self._snapshot: GallerySnapshot | None = None
        if create and not self.path.exists():
            self._create_file(resolve_model_alias(model or DEFAULT_MODEL))
        expected_weights = find_weights(resolve_model_alias(model)).read_bytes() if model else None
        self._store = GalleryStore(self.path)
        if expected_weights is not None and not self._store.was_created_with(expected_weights):
            self.close()
            raise InputError(
                f"{path} was created with other weights than {model}. Omit the model to use the gallery's weights, "
                "or enroll into a new gallery."
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the file."""
        self._store.close()

    @cached_property
    def matcher(self) -> Matcher:
        """The matcher with the gallery's weights. It is loaded on first use."""
        # safetensors reads a header's metadata only from a file.
        with tempfile.TemporaryDirectory() as directory:
            weights_path = Path(directory, "model.safetensors")
            weights_path.write_bytes(self._store.read_weights())
            return Matcher(weights_path, self._threads, self._device)

    @property
    def model(self) -> str:
        """The name of the bundled model or the weights file that the gallery was created with."""
        return self._store.get_model_name()

    @property
    def unknown_label(self) -> str:
        """The unknown identity's name in tables: "new_whale" if the model is `whale` or a label was, else "unknown"."""
        return self._store.get_unknown_label()

    def identities(self) -> dict[str, list[str]]:
        """Return the names of each identity's photos, with the identities in natural order."""
        photo_names = self._store.read_photo_names()
        return {identity: photo_names[identity] for identity in natsorted(photo_names)}

    def add(self, image: ImageInput, identity: str, box: Iterable[float] | None = None, name: str = "") -> bool:
        """Enroll one image.

        Args:
            image: The image.
            identity: Its label.
            box: The region to use. The default is the whole image.
            name: The photo's name in results. The default is the file name, if `image` is a path.

        Returns:
            True if the image was added, and False if it was already enrolled with this identity.

        Raises:
            InputError: If `identity` is blank, "unknown" or "new_whale", if the image or the box is invalid, or if the
                image is already enrolled with another identity.
            OSError: If the image file cannot be opened.
        """
        if not is_known_identity(identity):
            raise InputError(f"identity={identity!r} is reserved for the unknown identity, and cannot be enrolled.")
        if not name and isinstance(image, str | Path):
            name = Path(image).name
        labeled_image = LabeledImage(name, identity, self._preprocess_image(image, box))
        result = enroll_batch(self._store, self.matcher, [labeled_image])
        if result.skipped:
            raise InputError(result.skipped[0])
        self._update_calibration()
        return result.added > 0

    def enroll(self, photos: Iterable[Photo]) -> EnrollmentResult:
        """Enroll the photos that have a known identity, saving after every 128, and calibrate the scores on them.

        Args:
            photos: The photos, usually from `find_photos`. One that cannot be read, or that is already enrolled with
                another identity, is skipped and logged as a warning.

        Returns:
            The numbers of added, duplicate and unlabeled photos, and the reason for each skipped one.

        Raises:
            InputError: If the gallery cannot be written.
        """
        result = enroll_photos(self._store, self.matcher, list(photos))
        self._update_calibration()
        return result

    def remove(self, identity: str, photo: str | None = None) -> int:
        """Remove photos from the gallery. The image files are not changed.

        Args:
            identity: The identity whose photos are removed.
            photo: The name of the photo to remove. The default is all of the identity's photos.

        Returns:
            The number of photos removed.

        Raises:
            InputError: If there is no such identity or photo, or if the gallery cannot be written.
        """
        removed_count = self._store.remove_photos(identity, photo)
        if not removed_count:
            subject = f"photo {photo!r} of {identity!r}" if photo else f"identity {identity!r}"
            raise InputError(f"{self.path} has no {subject}.")
        self._update_calibration()
        return removed_count

    def identify(
        self,
        image: ImageInput,
        box: Iterable[float] | None = None,
        top: int = 5,
        unknown_share: float | None = None,
        exact: bool = False,
    ) -> list[Match]:
        """Rank the enrolled identities and the unknown identity for one image.

        Args:
            image: The query.
            box: The region to use. The default is the whole image.
            top: The maximum number of matches.
            unknown_share: The prior probability that the query is not enrolled, from 0 to less than 1. At 0, the
                unknown identity is omitted. The default is 0.5 for up to 10 identities, and falls to 0.1 at 90.
            exact: Whether to search exhaustively: to verify every photo, instead of a candidate list.

        Returns:
            The matches, in descending order of score.

        Raises:
            InputError: If the gallery is empty, or if the image, the box or an option is invalid.
            OSError: If the image file cannot be opened.
        """
        options = SearchOptions(top, unknown_share, exact)
        query = make_query(self.matcher, "", [self._preprocess_image(image, box)])
        return self._get_snapshot().find_matches(query, options)

    def identify_photos(
        self, photos: Iterable[Photo], top: int = 5, unknown_share: float | None = None, exact: bool = False
    ) -> Iterator[QueryResult]:
        """Like `identify`, for many photos, which are decoded in parallel and embedded in batches.

        Args:
            photos: The queries. One that cannot be read is skipped and logged as a warning.
            top: As for `identify`.
            unknown_share: As for `identify`.
            exact: As for `identify`.

        Yields:
            A result for each photo, in order. It has a `ground_truth` if the photo has an `identity`.

        Raises:
            InputError: If the gallery is empty, or if an option is invalid.
        """
        options = SearchOptions(top, unknown_share, exact)
        for _, query in embed_photos(self.matcher, self._store.extractor, photos):
            yield self._get_snapshot().run_query(query, options)

    def identify_tracks(
        self,
        video: str | Path,
        tracks: str | Path,
        top: int = 5,
        unknown_share: float | None = None,
        exact: bool = False,
    ) -> Iterator[QueryResult]:
        """Like `identify`, for each track in a video. A track's query has up to 12 of its frames.

        Args:
            video: A video file, or a directory of frames.
            tracks: A CSV file from `siamfc track` or `siamfc export`.
            top: As for `identify`.
            unknown_share: As for `identify`.
            exact: As for `identify`.

        Yields:
            A result for each track. One that has no valid box is skipped and logged as a warning.

        Raises:
            InputError: If the gallery is empty, if a file or an option is invalid, or if `tracks` has no boxes or
                refers to a frame that `video` does not have.
        """
        options = SearchOptions(top, unknown_share, exact)
        for query in make_track_queries(self.matcher, self._store.extractor, Path(video), Path(tracks)):
            yield self._get_snapshot().run_query(query, options)

    def identify_enrolled(
        self, top: int = 5, unknown_share: float | None = None, exact: bool = False
    ) -> Iterator[QueryResult]:
        """Like `identify`, for each enrolled photo against all others (leave-one-out).

        Args:
            top: As for `identify`.
            unknown_share: As for `identify`.
            exact: As for `identify`.

        Yields:
            A result for each enrolled photo. The `ground_truth` of an identity's only photo is `unknown_label`.

        Raises:
            InputError: If the gallery is empty, or if an option is invalid.
        """
        yield from self._get_snapshot().run_leave_one_out_queries(SearchOptions(top, unknown_share, exact))

    def read_thumbnail(self, photo_id: int) -> bytes:
        """Return the JPEG thumbnail for a `Match.photo_id`. It is empty if there is no such photo."""
        return self._store.read_thumbnail(photo_id)

    def _create_file(self, model: str | Path) -> None:
        # Loading the model rejects a tracker's weights, or damaged ones, before they are stored.
        Matcher(model, self._threads, self._device)
        weights = find_weights(model).read_bytes()
        unknown_label = KAGGLE_UNKNOWN_LABEL if model == "whale" else UNKNOWN_LABEL
        extractor = EXTRACTOR_PATH.read_bytes()
        GalleryStore.create_with_weights(self.path, Path(model).name, weights, extractor, unknown_label).close()

    def _preprocess_image(self, image: ImageInput, box: Iterable[float] | None) -> PreprocessedImage:
        return preprocess_with_thumbnail(load_and_crop(image, box), self.matcher.settings, self._store.extractor)

    def _update_calibration(self) -> None:
        photo_count = self._store.count_photos()
        if self._store.extractor and 0 < RECALIBRATION_FRACTION * photo_count <= self._store.get_change_count():
            self._store.set_calibration(self._get_snapshot().fit_calibration())

    def _get_snapshot(self) -> GallerySnapshot:
        if self._snapshot is None or self._snapshot.is_stale():
            self._snapshot = GallerySnapshot(self._store, self.matcher)
        return self._snapshot
