"""Trajectories, distances and speeds from tracked boxes. See `analyze_tracks`."""

from siamfc.analysis.motion import Motion, MotionEstimator
from siamfc.analysis.report import write_report
from siamfc.analysis.trajectories import AnalysisOptions, Trajectory, analyze_tracks

__all__ = ["AnalysisOptions", "Motion", "MotionEstimator", "Trajectory", "analyze_tracks", "write_report"]
