import re

import pytest

from siamfc.annotation import Project
from siamfc.formats.export import export
from siamfc.formats.import_context import ImportOptions
from siamfc.formats.importing import read_annotations
from tests.helpers.media import write_video

HEADER = "id,frame,x,y,w,h,label\n"
FIRST_ROW = "a,0,10,10,20,20,fish\n"
SECOND_ROW = "b,0,200,10,20,20,fish\n"
CORRECTED_BOX = (100, 100, 20, 20)


@pytest.fixture(scope="module")
def short_video(tmp_path_factory, images):
    return write_video(tmp_path_factory.mktemp("video") / "fish.mp4", images[:6])


@pytest.fixture
def project(tmp_path, short_video):
    with Project(tmp_path / "fish.siamfc", short_video) as project:
        yield project


def import_file(project, filename, text=None, overwrite=False, **options):
    path = project.path.with_name(filename)
    if text is not None:
        path.write_text(text)
    imported = read_annotations(path, project.video, ImportOptions(**options), project.get_tracks())
    return project.import_objects(imported.objects, path, overwrite)


def export_tracked_object(project, box, format_name="cvat", filename="a.xml", every=1):
    project.add(0, box)
    project.track()
    export(project.labels(), format_name, project.path.with_name(filename), every)
    return project.path.with_name(filename)


def test_import_applies_the_changes_of_a_file(project):
    import_file(project, "a.csv", HEADER + FIRST_ROW + "a,3,12,10,20,20,fish\n" + SECOND_ROW)
    summary = import_file(project, "a.csv", HEADER + "a,0,300,200,20,20,shark\n")
    [(object_id, annotation)] = project.objects.items()
    assert (object_id, annotation.label, annotation.keyframes) == (0, "shark", {0: (300, 200, 20, 20)})
    assert (summary.updated_count, summary.counts.total()) == (1, 1)


def test_import_updates_an_object_from_a_renamed_file(project):
    import_file(project, "a.csv", HEADER + FIRST_ROW)
    import_file(project, "b.csv", HEADER + "a,0,12,10,20,20,fish\n")
    assert [annotation.keyframes for annotation in project.objects.values()] == [{0: (12, 10, 20, 20)}]


def test_import_adds_another_file_with_the_same_id(project):
    import_file(project, "a.csv", HEADER + FIRST_ROW)
    import_file(project, "b.csv", HEADER + SECOND_ROW.replace("b", "a"))
    assert len({annotation.name for annotation in project.objects.values()}) == 2


@pytest.mark.parametrize(
    "edit",
    [
        lambda project: project.draw(0, 0, CORRECTED_BOX),
        lambda project: project.erase(0, 3),
        lambda project: project.mark_absent(0, start=4),
        lambda project: project.rename(0, "Nemo", "shark"),
        lambda project: project.delete(0),
        lambda project: project.split(0, 3),
        lambda project: project.merge(0, 1),
    ],
)
def test_repeated_import_keeps_an_edit(project, edit):
    import_file(project, "a.csv", HEADER + FIRST_ROW + "a,3,12,10,20,20,fish\nb,5,200,10,20,20,fish\n")
    edit(project)
    expected_objects = project.objects
    import_file(project, "a.csv")
    assert project.objects == expected_objects


def test_import_keeps_a_conflicting_correction_unless_overwriting(project):
    import_file(project, "a.csv", HEADER + FIRST_ROW)
    project.draw(0, 0, CORRECTED_BOX)
    summary = import_file(project, "a.csv", HEADER + "a,0,11,10,20,20,fish\na,4,15,10,20,20,fish\n")
    assert summary.has_conflicts
    assert project.objects[0].keyframes == {0: CORRECTED_BOX, 4: (15, 10, 20, 20)}
    import_file(project, "a.csv", overwrite=True)
    assert project.objects[0].keyframes[0] == (11, 10, 20, 20)


def test_import_switches_between_readings_of_gaps(project):
    for gaps, expected_absences in [(None, ()), ("absent", ((1, 6),)), ("track", ())]:
        import_file(project, "a.csv", HEADER + FIRST_ROW, gaps=gaps)
        assert [annotation.absences for annotation in project.objects.values()] == [expected_absences]


def test_import_adds_objects_again_after_an_undo(project):
    import_file(project, "a.csv", HEADER + FIRST_ROW)
    project.undo()
    assert import_file(project, "a.csv").added_count == 1


def test_import_applies_edits_of_an_export(project, ground_truth):
    path = export_tracked_object(project, ground_truth[0])
    text = re.sub(r'(frame="0".*?xtl=")[\d.]+', r"\g<1>5", path.read_text())
    text = re.sub(r'(frame="5".*?outside=")0', r"\g<1>1", text).replace('label="object"', 'label="fish"')
    import_file(project, path.name, text.replace('id="0"', 'id="7"'))
    [annotation] = project.objects.values()
    assert (annotation.keyframes[0].x, annotation.absences, annotation.label) == (5, ((5, 6),), "fish")


def test_import_of_an_older_export_keeps_later_edits(project, ground_truth):
    path = export_tracked_object(project, ground_truth[0])
    project.draw(0, 3, ground_truth[3] + 4)
    project.rename(0, "Nemo")
    project.track()
    expected_objects = project.objects
    assert import_file(project, path.name).has_conflicts
    assert project.objects == expected_objects


def test_import_of_a_strided_export_marks_nothing_absent(project, ground_truth):
    path = export_tracked_object(project, ground_truth[0], "mot", "a.txt", every=2)
    assert import_file(project, path.name).unchanged_count == 1


def test_import_of_a_job_leaves_the_other_frames_unannotated(project):
    job = "<meta><job><start_frame>2</start_frame><stop_frame>3</stop_frame></job></meta>"
    track = '<track id="0" label="a"><box frame="3" xtl="1" ytl="1" xbr="9" ybr="9"/></track>'
    import_file(project, "a.xml", f"<annotations>{job}{track}</annotations>")
    assert project.labels().frame_indices == [2, 3]
    import_file(project, "a.xml", gaps="absent")
    assert project.labels().frame_indices == list(range(6))
