import pytest

from siamfc.annotation.web.payloads import ReviewStatus
from siamfc.formats.objects import ObjectAnnotation
from tests.helpers.system import wait_until

BOX = [1, 1, 9, 9]
ADD_EDIT = {"action": "add", "frameIndex": 0, "box": BOX, "label": "fish"}


def is_paused(client):
    return client.post_json("state").parse_json()["tracking"]["isPaused"]


def run_export(client, **request):
    job_path = f"/api/jobs/{client.post_json('export', **request).parse_json()}"
    wait_until(lambda: client.send_request("POST", job_path).parse_json()["state"] != "running")
    return client.send_request("POST", job_path).parse_json()


@pytest.mark.parametrize(
    "changes", [{"action": "close"}, {"frameIndex": 99}, {"box": [1, 1]}, {"label": "two\nlines"}, {"unknown": 1}]
)
def test_invalid_edit_is_a_bad_request(client, changes):
    response = client.post_edit(0, **ADD_EDIT | changes)
    assert response.status == 400
    assert response.parse_json()["error"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("videos/0/state", "["),
        ("videos/1/state", "{}"),
        ("videos/-1/state", "{}"),
        ("videos/0/frame", '{"frameIndex": 30, "minQuality": 0}'),
        ("videos/0/timelines", '{"objectIds": [], "span": [40, 50], "binCount": 5}'),
        ("videos/0/import?fileName=..&mode=merge", "frame"),
        ("jobs/unknown", "{}"),
    ],
)
def test_invalid_request_is_a_bad_request(client, path, body):
    assert client.send_request("POST", f"/api/{path}", body).status == 400


def test_export_in_an_unknown_format_fails(client):
    assert "There is no format" in run_export(client, formatName="../x")["error"]


def test_blurred_export_lists_the_spans_to_review(client, project):
    project.add_objects(
        [ObjectAnnotation("Ann", keyframes={0: BOX}, absences=((1, len(project.video)),), unconfirmed_spans=((1, 3),))]
    )
    assert "Review these frames:\n  Ann (id 0): 1 to 2\nDraw" in run_export(client, formatName="blurred")["report"]


def test_edit_of_an_outdated_revision_is_a_conflict(client):
    assert [client.post_edit(0, **ADD_EDIT).status for _ in range(2)] == [200, 409]


def test_edit_of_another_project_is_a_conflict(client, project):
    assert client.post_edit(0, project_path="file:///other.siamfc", **ADD_EDIT).status == 409
    assert not project.objects


def test_repeated_request_applies_its_edit_once(client, project):
    first, second = (client.post_edit(0, "same id", **ADD_EDIT).parse_json() for _ in range(2))
    assert first == second
    assert list(project.objects) == [first["newObjectId"]]


def test_state_is_omitted_until_it_changes(client, project):
    version = client.post_json("state").parse_json()["version"]
    assert client.post_json("state", version=version).parse_json() is None
    project.add(0, BOX, "Nemo")
    assert client.post_json("state", version=version).parse_json()["objects"][0]["name"] == "Nemo"


def test_timeline_bin_shows_its_least_finished_frame(client, project):
    client.post_json("pause", isPaused=True)
    project.add_objects([ObjectAnnotation("Ann", keyframes={0: BOX}, absences=((1, 19),))])
    [timeline] = client.post_json("timelines", objectIds=[0], span=[0, 30], binCount=6).parse_json()
    assert timeline["statuses"] == [ReviewStatus.KEYFRAME, *[ReviewStatus.ABSENT] * 2, *[ReviewStatus.UNTRACKED] * 3]
    assert timeline["keyframeBins"] == [0]
    assert timeline["ranges"]["absent"] == [[1, 19]]


def test_bug_is_logged_as_a_server_error(client, project, monkeypatch, caplog):
    def raise_type_error():
        raise TypeError("a simulated bug")

    monkeypatch.setattr(project, "get_review_queue", raise_type_error)
    assert client.post_json("review-queue").status == 500
    wait_until(lambda: "a simulated bug" in caplog.text, 10)


def test_only_a_new_keyframe_resumes_paused_tracking(client):
    client.post_json("pause", isPaused=True)
    client.post_edit(0, **ADD_EDIT)
    assert not is_paused(client)
    client.post_json("pause", isPaused=True)
    assert client.post_edit(1, action="rename", objectId=0, name="Nemo").status == 200
    assert is_paused(client)
