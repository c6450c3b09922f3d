"""Decides what each pair of a batch shows, before anything is rendered."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from siamfc.train.tracking.device_pair_settings import DevicePairSettings
from siamfc.train.tracking.device_pairs.random_numbers import BatchRandom
from siamfc.train.tracking.device_pairs.tracks import TrackTable
from siamfc.train.tracking.device_pairs.views import make_matrices

# The strength of the geometric change between views. Video brings real change, and a cutout has no background to bend.
VIDEO_STRENGTH = 0.3
STILL_STRENGTH = 0.8
MIN_CUTOUT_STRENGTH = 0.6
MAX_CUTOUT_STRENGTH = 2.0
# Standard deviations of what the views of a pair share: the log aspect ratio, and the annotation bias of the box.
SHARED_STRETCH_DEVIATION = 0.15
ANNOTATION_BIAS_DEVIATION = 0.08
# The standard deviation of the log stretch in a pose change.
POSE_CHANGE_STRETCH_DEVIATION = 0.2


@dataclass(frozen=True)
class Scenes:
    """Every field has one row for each pair."""

    tracks: Tensor
    initial_instances: Tensor
    # The recent template and the search usually show `tracks`, and otherwise `same_class_tracks`.
    recent_tracks: Tensor
    recent_instances: Tensor
    search_tracks: Tensor
    search_instances: Tensor
    same_class_tracks: Tensor

    # The target is a part of the object: its center, as fractions of the box, then its size over the box's mean size.
    is_part: Tensor
    part_boxes: Tensor
    # The object is cut out by its mask, and pasted on the background.
    is_cutout: Tensor
    # The background takes the place of the padding, whose edge would reveal the target's position.
    replaces_padding: Tensor
    background_frames: Tensor
    # As fractions of the background's width and height.
    background_centers: Tensor
    # The background's pixels for each exemplar size.
    background_zooms: Tensor

    # The linear transform of the recent template and the search, and that of the initial template.
    shared_matrices: Tensor
    initial_matrices: Tensor
    strengths: Tensor
    # People draw loose and tight boxes, and expect the tracker to keep to their style.
    annotation_biases: Tensor

    # The four kinds of negative pair.
    is_replaced: Tensor
    is_recolored: Tensor
    is_outside: Tensor
    is_covered: Tensor


def draw_scenes(random: BatchRandom, table: TrackTable, settings: DevicePairSettings, tracks: Tensor) -> Scenes:
    instances = table.draw_instances(random, tracks)
    is_still = table.lengths[tracks] == 1
    has_mask = table.mask_ids[tracks] > 0

    # Another object can stand in for the target only in a frame without the target, and if it can be pasted alike.
    other_tracks = table.draw_same_class_tracks(random, tracks)
    other_instances = table.draw_instances(random, other_tracks)
    can_replace = table.is_absent_from(tracks, other_instances) & ((table.mask_ids[other_tracks] > 0) == has_mask)
    is_replaced = can_replace & random.draw_flags(table.replacement_probabilities[tracks])
    has_wrong_recent = can_replace & random.draw_flags(settings.wrong_template_probability)
    recent_instances = table.draw_nearby_instances(random, tracks, instances, settings.recent_gap_fraction)

    is_tight_crop = table.is_tight_crop[tracks]
    is_part = is_still & ~is_tight_crop & random.draw_flags(settings.part_probability)
    paste_probabilities = torch.where(is_still, settings.still_paste_probability, settings.video_paste_probability)
    # A replacement before the same background can be told from the target by its appearance alone.
    is_cutout = has_mask & ~is_part & (random.draw_flags(paste_probabilities) | (is_replaced & is_still))
    cutout_strengths = random.draw_uniform(low=MIN_CUTOUT_STRENGTH, high=MAX_CUTOUT_STRENGTH)
    strengths = torch.where(is_cutout, cutout_strengths, torch.where(is_still, STILL_STRENGTH, VIDEO_STRENGTH))

    # Only a mask tells the box of an object that has turned far.
    is_rotated = has_mask & random.draw_flags(settings.rotation_probability)
    shared_matrices = make_matrices(
        angles=random.draw_uniform(high=math.tau) * is_rotated,
        log_stretches=random.draw_normal() * SHARED_STRETCH_DEVIATION,
        mirror_signs=random.draw_signs(0.5),
    )
    has_pose_change = random.draw_flags(settings.pose_change_probability)
    pose_changes = make_matrices(
        angles=random.draw_uniform(high=math.tau) * (has_pose_change & has_mask),
        log_stretches=random.draw_normal() * POSE_CHANGE_STRETCH_DEVIATION * has_pose_change,
        mirror_signs=random.draw_signs(0),
    )
    annotation_biases = torch.cat([random.draw_normal(2) / 2, random.draw_normal(2)], 1) * ANNOTATION_BIAS_DEVIATION

    return Scenes(
        tracks=tracks,
        initial_instances=table.draw_nearby_instances(random, tracks, instances, 1),
        recent_tracks=torch.where(has_wrong_recent, other_tracks, tracks),
        recent_instances=torch.where(has_wrong_recent, table.draw_instances(random, other_tracks), recent_instances),
        search_tracks=torch.where(is_replaced, other_tracks, tracks),
        search_instances=torch.where(is_replaced, other_instances, instances),
        same_class_tracks=other_tracks,
        is_part=is_part,
        part_boxes=torch.cat(
            [random.draw_uniform(2, low=0.15, high=0.85), random.draw_uniform(2, low=0.25, high=0.6)], 1
        ),
        is_cutout=is_cutout,
        replaces_padding=is_tight_crop | (is_still & random.draw_flags(settings.padding_replacement_probability)),
        background_frames=table.instance_frames[table.draw_instances(random, table.draw_tracks(random))],
        background_centers=random.draw_uniform(2),
        background_zooms=random.draw_uniform(low=56, high=146),
        shared_matrices=shared_matrices,
        initial_matrices=shared_matrices @ pose_changes,
        strengths=strengths * settings.augmentation_strength,
        annotation_biases=annotation_biases * random.draw_flags(settings.annotation_bias_probability)[:, None],
        is_replaced=is_replaced,
        is_recolored=is_cutout & random.draw_flags(settings.recolor_probability),
        is_outside=random.draw_flags(settings.outside_probability),
        is_covered=random.draw_flags(settings.cover_probability),
    )
