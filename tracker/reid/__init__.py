"""Open-set re-identification: matching a photo or a track to the identities in a gallery. See `Gallery`."""

from siamfc.reid.clustering import ClusterMember, cluster_photos
from siamfc.reid.discovery import Photo, find_photos
from siamfc.reid.enrollment import EnrollmentResult
from siamfc.reid.evaluation import evaluate
from siamfc.reid.gallery import Gallery
from siamfc.reid.matcher import Matcher
from siamfc.reid.search import Match, QueryResult

__all__ = [
    "ClusterMember",
    "EnrollmentResult",
    "Gallery",
    "Match",
    "Matcher",
    "Photo",
    "QueryResult",
    "cluster_photos",
    "evaluate",
    "find_photos",
]
