"""The tracking loop and re-detection, with a stub localizer in place of a network."""

import math

import numpy as np
import pytest

from siamfc import Box
from siamfc.inference.loader import load_model
from siamfc.inference.verifier_graphs import Verifier
from siamfc.models.settings import MobileSettings
from siamfc.tracking.assignment import Assignment
from siamfc.tracking.localizers.base import Localizer
from siamfc.tracking.schedule import SearchSchedule
from siamfc.tracking.state import MAX_TENTATIVE_FRAMES, TrackState
from siamfc.tracking.step import step_tracks
from siamfc.tracking.target import Candidate, Origin
from siamfc.tracking.track import Track
from siamfc.tracking.verified_track import LOST_SCORE_DECAY, VerifiedTrack

SETTINGS = MobileSettings()
INITIAL_BOX = Box(40, 40, 40, 40)
DISTANT_BOX = Box(500, 280, 40, 40)
GRAY_FRAME = np.full((360, 640, 3), 128, np.uint8)
RED_FRAME = np.full((360, 640, 3), (0, 0, 255), np.uint8)
BACKGROUND_SCORE = 0.005


class StubLocalizer(Localizer):
    """Finds the entries of `scores_by_box` that lie in a region. Its template counts its updates."""

    tile_size = 4

    def __init__(self):
        super().__init__(SETTINGS)
        self.scores_by_box = {}
        self.verification_score = 1.0
        self.regions = []

    def extract_template(self, frame, box, padding_color):
        return 0

    def locate(self, frame, regions):
        # A search of the snapshot follows the frame's own.
        self.regions = self.regions or regions
        return [self._search_region(region) for region in regions]

    def compute_updated_template(self, candidate):
        return candidate.region.target.template + 1

    def verify_candidate(self, candidate):
        return self.verification_score

    def fits_reduced_search(self, candidate):
        return True

    def _search_region(self, region):
        radius = region.box.context_size * (self.tile_size if region.origin is Origin.GLOBAL_SEARCH else 1) * 0.71
        matches = [
            (score, box)
            for box, score in self.scores_by_box.items()
            if math.dist(box.center, region.box.center) < radius and region.target.initial_box == INITIAL_BOX
        ]
        score, box = max(matches, default=(BACKGROUND_SCORE, region.box))
        return Candidate(region, box, score, np.zeros((1, 1)), None)


class Scenario:
    def __init__(self, use_redetection=True):
        self.localizer = StubLocalizer()
        arguments = (self.localizer, SearchSchedule(uses_motion_steps=False), GRAY_FRAME, INITIAL_BOX)
        verifier = Verifier(load_model("verifier", threads=1))
        self.track = VerifiedTrack(*arguments, verifier) if use_redetection else Track(*arguments)
        # The frames are uniform, so without this the box would be held as that of a still target.
        self.track.move(INITIAL_BOX)
        self.regions = []

    @property
    def state(self):
        return self.track.status.state

    def run_frames(self, frame_count, scores_by_box, frame=GRAY_FRAME):
        """Return the last result. `regions` receives each frame's search regions."""
        self.localizer.scores_by_box = scores_by_box
        self.regions = []
        for _ in range(frame_count):
            self.localizer.regions = []
            step_tracks(self.localizer, frame, [self.track], [], Assignment(self.localizer), limits_searches=True)
            self.regions.append(self.localizer.regions)
        return self.track.result

    def get_origins(self):
        return [[region.origin for region in regions] for regions in self.regions]


@pytest.fixture
def scenario():
    return Scenario()


@pytest.fixture
def lost_scenario(scenario):
    scenario.run_frames(1 + SETTINGS.local_search_frames, {})
    assert scenario.state is TrackState.LOST_GLOBAL_SEARCH
    return scenario


@pytest.mark.parametrize("score, expected_update_count", [(0.9, 3), (0.7, 0), (0.5, 0), (0.1, 0)])
def test_template_updates_only_at_a_high_score(scenario, score, expected_update_count):
    scenario.run_frames(12, {INITIAL_BOX: score})
    assert scenario.track.target.template == expected_update_count


def test_template_is_frozen_while_tentative(scenario):
    scenario.run_frames(1, {INITIAL_BOX: 0.5})
    scenario.run_frames(12, {INITIAL_BOX: 0.8})
    assert scenario.state is TrackState.TENTATIVE
    assert scenario.track.target.template == 0


def test_reduced_search_follows_only_a_tracked_frame(scenario):
    scenario.run_frames(2, {INITIAL_BOX: 0.9})
    assert [regions[0].use_reduced_search for regions in scenario.regions] == [False, True]
    scenario.run_frames(2, {INITIAL_BOX: 0.5})
    assert [regions[0].use_reduced_search for regions in scenario.regions] == [True, False]


def test_tentative_target_gets_a_global_search_on_every_fourth_frame(scenario):
    scenario.run_frames(9, {INITIAL_BOX: 0.5})
    expected_origins = [[Origin.LOCAL_SEARCH]] * 3 + [[Origin.LOCAL_SEARCH, Origin.GLOBAL_SEARCH]]
    assert scenario.get_origins()[1:] == expected_origins * 2


def test_tentative_target_is_confirmed_after_the_timeout(scenario):
    scenario.run_frames(1 + MAX_TENTATIVE_FRAMES, {INITIAL_BOX: 0.5})
    assert scenario.state is TrackState.TENTATIVE
    scenario.run_frames(1, {INITIAL_BOX: 0.5})
    assert scenario.state is TrackState.TRACKING


@pytest.mark.parametrize("distant_score, expected_box", [(0.95, DISTANT_BOX), (0.85, INITIAL_BOX)])
def test_tentative_target_switches_only_to_a_clearly_better_candidate(scenario, distant_score, expected_box):
    scenario.run_frames(1, {INITIAL_BOX: 0.5})
    assert scenario.run_frames(30, {INITIAL_BOX: 0.8, DISTANT_BOX: distant_score}).box == expected_box


def test_lost_target_keeps_its_last_box(scenario):
    assert scenario.run_frames(3, {INITIAL_BOX._replace(x=60): 0.2}) == (
        INITIAL_BOX,
        pytest.approx(0.2 * LOST_SCORE_DECAY**2),
        True,
    )


def test_lost_target_follows_the_best_match_without_redetection():
    scenario = Scenario(use_redetection=False)
    moved_box = INITIAL_BOX._replace(x=60)
    assert scenario.run_frames(3, {moved_box: 0.2}) == (moved_box, 0.2, True)
    assert scenario.get_origins() == [[Origin.LOCAL_SEARCH]] * 3


def test_local_search_continues_after_a_loss(scenario):
    scenario.run_frames(1 + SETTINGS.local_search_frames, {})
    assert scenario.get_origins()[1:25] == [[Origin.LOCAL_SEARCH], [Origin.LOCAL_SEARCH], [Origin.GLOBAL_SEARCH]] * 8


def test_weak_response_is_followed_on_five_frames_in_six(scenario):
    scenario.run_frames(1 + SETTINGS.local_search_frames, {INITIAL_BOX: 0.15})
    assert scenario.get_origins()[1:25] == ([[Origin.LOCAL_SEARCH]] * 5 + [[Origin.GLOBAL_SEARCH]]) * 4


def test_global_search_revisits_the_last_location(lost_scenario):
    lost_scenario.run_frames(12, {})
    origins = [origin for frame_origins in lost_scenario.get_origins() for origin in frame_origins]
    assert origins.count(Origin.LAST_LOCATION) == 3
    assert origins.count(Origin.GLOBAL_SEARCH) == 9


@pytest.mark.parametrize("score, expected_lost", [(0.65, True), (0.75, False)])
def test_distant_candidate_is_found_while_the_local_search_continues(scenario, score, expected_lost):
    assert scenario.run_frames(SETTINGS.local_search_frames, {DISTANT_BOX: score}).lost == expected_lost


@pytest.mark.parametrize(
    "box, score, expected_lost",
    [(INITIAL_BOX, 0.45, True), (INITIAL_BOX, 0.55, False), (DISTANT_BOX, 0.65, True), (DISTANT_BOX, 0.75, False)],
)
def test_redetection_threshold_depends_on_distance(lost_scenario, box, score, expected_lost):
    assert lost_scenario.run_frames(20, {box: score}).lost == expected_lost


def test_redetection_requires_verification(lost_scenario):
    lost_scenario.localizer.verification_score = 0.6
    assert lost_scenario.run_frames(20, {DISTANT_BOX: 0.99}).lost


def test_weak_verification_lowers_the_score_without_a_loss(scenario, monkeypatch):
    monkeypatch.setattr(Verifier, "compare_embeddings", lambda _self, _embedding, others: np.full(len(others), 1.5))
    result = scenario.run_frames(10, {INITIAL_BOX: 0.99})
    assert not result.lost
    assert result.score < SETTINGS.tentative_threshold


def test_redetection_requires_a_matching_identity(lost_scenario):
    assert lost_scenario.run_frames(20, {INITIAL_BOX: 0.99}, RED_FRAME).lost


def test_move_restarts_tracking(lost_scenario):
    lost_scenario.track.move(DISTANT_BOX)
    assert lost_scenario.run_frames(1, {DISTANT_BOX: 0.65}) == (DISTANT_BOX, 0.65, False)
    assert lost_scenario.state is TrackState.TRACKING
