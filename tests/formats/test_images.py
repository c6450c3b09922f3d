from dataclasses import replace

import cv2

from siamfc.formats.export import export


def count_crops(directory):
    return {subdirectory.name: len(list(subdirectory.iterdir())) for subdirectory in directory.glob("[!.]*")}


def test_crops_export_has_a_directory_for_each_name(export_example):
    directory = export_example("crops")
    assert count_crops(directory) == {"cmd_b": 5, "Dory": 10}
    assert cv2.imread(str(next(directory.glob("Dory/*")))).shape == (60, 50, 3)


def test_crops_export_separates_names_that_differ_only_in_case(annotations, tmp_path):
    first_track, second_track = annotations.tracks
    export(replace(annotations, tracks=[replace(first_track, name="dory"), second_track]), "crops", tmp_path / "crops")
    assert count_crops(tmp_path / "crops") == {"dory": 5, "Dory_4": 10}
