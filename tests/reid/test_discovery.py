import pytest

from siamfc import InputError
from siamfc.reid import find_photos


@pytest.mark.parametrize(
    "text",
    [
        "Image,Id\n0.png,a\n1.png,b\n2.png,new_whale\n",
        "\ufeffMy whales\r\n\r\nID;IMAGE\r\na;0.PNG\r\n;\r\nb;1\r\nnew_whale;C:\\photos\\2.png\r\n",
    ],
    ids=["kaggle", "spreadsheet"],
)
def test_find_photos_accepts_label_file_variants(queries_directory, tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    photos = find_photos(folder=queries_directory, labels=tmp_path / "labels.csv")
    assert {photo.name: photo.identity for photo in photos} == {"0.png": "a", "1.png": "b", "2.png": "new_whale"}
    assert [photo.has_known_identity for photo in photos] == [True, True, False]


def test_find_photos_labels_photo_with_subdirectory_path(tmp_path):
    (tmp_path / "herd/ada").mkdir(parents=True)
    (tmp_path / "herd/ada/1.jpg").touch()
    (tmp_path / "2.jpg").touch()
    labels = {photo.name: photo.identity for photo in find_photos(tmp_path)}
    assert labels == {"2.jpg": None, "herd/ada/1.jpg": "herd/ada"}


def test_find_photos_rejects_ambiguous_name(photos_directory, tmp_path):
    (tmp_path / "labels.csv").write_text("Image,Id\n0.png,a\n")
    with pytest.raises(InputError, match="line 2: 8 photos are named 0"):
        find_photos(photos_directory, tmp_path / "labels.csv")
