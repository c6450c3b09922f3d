"""Writes query results and clusters as self-contained HTML pages. An existing file is kept as NAME.oldN."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from siamfc.io.atomic import back_up_existing_output
from siamfc.io.html import write_html
from siamfc.reid.clustering import ClusterMember, make_cluster_names
from siamfc.reid.gallery import Gallery
from siamfc.reid.search import QueryResult
from siamfc.reid.verification import Correspondence, swap_correspondences

TEMPLATE_PATH = Path(__file__).with_name("sheet.html")
POINT_DECIMALS = 3


class _Card(NamedTuple):
    # Empty for the unknown identity.
    thumbnail: bytes
    title: str
    subtitle: str = ""
    score: float | None = None
    # The card of the same section that this one matched, and the points in that card's photo and then in this one.
    linked_index: int | None = None
    correspondences: tuple[Correspondence, ...] = ()
    is_correct: bool = False

    def format_points(self) -> str:
        points = [[round(value, POINT_DECIMALS) for value in point] for point in self.correspondences]
        return json.dumps(points, separators=(",", ":"))


class _Section(NamedTuple):
    cards: list[_Card]
    heading: str = ""


def write_contact_sheet(path: Path, gallery: Gallery, results: Sequence[QueryResult]) -> None:
    """Write each query beside its matches."""
    summary = f"Each query is followed by its top matches and their probabilities, with the model {gallery.model}."
    if any(result.ground_truth for result in results):
        summary += " The ground truth is outlined in green."
    sections = (_make_query_section(gallery, result) for result in results)
    _write_sheet(path, f"Matches in {gallery.path.name}", summary, sections)


def write_cluster_sheet(path: Path, clusters: Sequence[Sequence[ClusterMember]]) -> None:
    """Write a section for each cluster of several photos, and one for all other photos."""
    sections = []
    unlinked_cards = []
    for name, cluster in zip(make_cluster_names(len(clusters)), clusters, strict=True):
        if len(cluster) == 1:
            unlinked_cards.append(_Card(cluster[0].thumbnail, cluster[0].photo.name, name))
        else:
            sections.append(_Section(list(map(_make_member_card, cluster)), f"{name}: {len(cluster)} photos"))
    if unlinked_cards:
        sections.append(_Section(unlinked_cards, "Photos without a match"))
    summary = "Each photo has the probability of its link to an earlier photo of its cluster."
    _write_sheet(path, "Probable individuals", summary, sections)


def _make_query_section(gallery: Gallery, result: QueryResult) -> _Section:
    cards = [_Card(result.thumbnail, result.name, result.ground_truth or "")]
    for match in result.matches:
        is_correct = result.ground_truth == (match.identity or gallery.unknown_label)
        if match.identity is None:
            cards.append(_Card(b"", "unknown", "not enrolled", match.score, is_correct=is_correct))
            continue
        thumbnail = gallery.read_thumbnail(match.photo_id)
        linked_index = 0 if thumbnail and result.thumbnail else None
        cards.append(
            _Card(thumbnail, match.identity, match.photo, match.score, linked_index, match.correspondences, is_correct)
        )
    return _Section(cards)


def _make_member_card(member: ClusterMember) -> _Card:
    correspondences = swap_correspondences(member.correspondences)
    return _Card(member.thumbnail, member.photo.name, "", member.score, member.linked_index, correspondences)


def _write_sheet(path: Path, title: str, summary: str, sections: Iterable[_Section]) -> None:
    back_up_existing_output(path)
    write_html(path, TEMPLATE_PATH, title=title, summary=summary, sections=sections)
