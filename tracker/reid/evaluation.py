"""Computes a gallery's retrieval and open-set metrics on labeled queries."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from siamfc.errors import InputError
from siamfc.metrics import compute_average_precision, compute_calibration_error
from siamfc.reid.discovery import Photo
from siamfc.reid.gallery import Gallery
from siamfc.reid.search import QueryResult
from siamfc.system.console import show_progress

# The k of MAP@k and of the top-k accuracy.
RANK_CUTOFF = 5
CONFIDENT_SCORE = 0.9


class _Prediction(NamedTuple):
    # In rank order. The unknown identity has the gallery's `unknown_label`, here and in `ground_truth`.
    labels: list[str]
    ground_truth: str | None
    top_score: float

    def is_in_top(self, rank_cutoff: int) -> bool:
        return self.ground_truth in self.labels[:rank_cutoff]


def evaluate(
    gallery: Gallery,
    photos: Iterable[Photo] | None = None,
    unknown_share: float | None = None,
    exact: bool = False,
    on_result: Callable[[QueryResult], None] | None = None,
) -> dict[str, float | None]:
    """Measure how well a gallery identifies labeled photos.

    Args:
        gallery: The gallery to search.
        photos: The queries. Those without an `identity` are ignored, and an identity that is not enrolled counts as
            unknown. The default is each enrolled photo against all others (leave-one-out).
        unknown_share: As for `Gallery.identify`.
        exact: As for `Gallery.identify`.
        on_result: Called with each query's result and its top five matches.

    Returns:
        The metrics by name. One that no query contributes to is None.

        - `queries`, `map5`, `top1`: over all queries, with unknown as an identity, as in Kaggle's whale competitions.
        - `known_queries`, `known_map5`, `known_top1`, `known_top5`: closed-set metrics, over the queries of enrolled
          identities, with unknown removed from their rankings.
        - `known_called_unknown`, `strangers_called_unknown`: the fractions of the enrolled and of the unknown queries
          that rank unknown first.
        - `calibration_error`: the expected calibration error of the top match's score.
        - `confident_fraction`, `confident_top1`: the fraction of queries whose top score is above 0.9, and their top-1.

    Raises:
        InputError: If the gallery is empty, if there is no labeled and readable photo, or if an option is invalid.
    """
    # One extra match leaves `RANK_CUTOFF` identities when unknown is removed.
    top = RANK_CUTOFF + 1
    if photos is None:
        query_count = None
        results = gallery.identify_enrolled(top, unknown_share, exact)
    else:
        labeled_photos = [photo for photo in photos if photo.identity]
        query_count = len(labeled_photos)
        results = gallery.identify_photos(labeled_photos, top, unknown_share, exact)

    unknown_label = gallery.unknown_label
    predictions = []
    with show_progress("Evaluating", query_count) as update_progress:
        for result in results:
            labels = [match.identity or unknown_label for match in result.matches]
            predictions.append(_Prediction(labels, result.ground_truth, result.matches[0].score))
            update_progress(len(predictions))
            if on_result:
                on_result(result._replace(matches=result.matches[:RANK_CUTOFF]))
    if not predictions:
        raise InputError("There is no labeled and readable photo to evaluate.")
    return _compute_metrics(predictions, unknown_label)


def _compute_metrics(predictions: list[_Prediction], unknown_label: str) -> dict[str, float | None]:
    known = [prediction for prediction in predictions if prediction.ground_truth != unknown_label]
    unknown = [prediction for prediction in predictions if prediction.ground_truth == unknown_label]
    closed_set = []
    for prediction in known:
        closed_set.append(prediction._replace(labels=[label for label in prediction.labels if label != unknown_label]))
    top_scores = np.array([prediction.top_score for prediction in predictions])
    correct = [prediction.is_in_top(1) for prediction in predictions]
    confident = [prediction for prediction in predictions if prediction.top_score > CONFIDENT_SCORE]
    return {
        "queries": len(predictions),
        "map5": _compute_mean_average_precision(predictions),
        "top1": _compute_mean(correct),
        "known_queries": len(known),
        "known_map5": _compute_mean_average_precision(closed_set),
        "known_top1": _compute_mean([prediction.is_in_top(1) for prediction in closed_set]),
        "known_top5": _compute_mean([prediction.is_in_top(RANK_CUTOFF) for prediction in closed_set]),
        "known_called_unknown": _compute_mean([prediction.labels[0] == unknown_label for prediction in known]),
        "strangers_called_unknown": _compute_mean([prediction.is_in_top(1) for prediction in unknown]),
        "calibration_error": compute_calibration_error(top_scores, np.array(correct)),
        "confident_fraction": len(confident) / len(predictions),
        "confident_top1": _compute_mean([prediction.is_in_top(1) for prediction in confident]),
    }


def _compute_mean_average_precision(predictions: list[_Prediction]) -> float | None:
    average_precisions = [
        compute_average_precision(prediction.labels, prediction.ground_truth, RANK_CUTOFF) for prediction in predictions
    ]
    return _compute_mean(average_precisions)


def _compute_mean(values: list[float] | list[bool]) -> float | None:
    return float(np.mean(values)) if values else None
