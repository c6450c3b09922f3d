import pytest

from tests.helpers.media import write_ground_truth, write_identities, write_images, write_video

BOX = "290,85,60,40"
RECIPE = """
format = 2
architecture = "matcher"
start_from = "random"
steps = 1
batch_size = 2
model = { embedding = "pixels", size = 16, head = "cosine", features = 4 }
data = [{ path = "." }]
"""


@pytest.fixture
def working_directory(tmp_path, images, clip):
    """Small inputs for every command."""
    directory = tmp_path / "work"
    for name in ("a", "b"):
        sequence_directory = write_images(directory / "sequences" / name, images[:4])
        write_ground_truth(sequence_directory / "groundtruth_rect.txt", map(clip.get_ground_truth, range(4)))
        write_video(directory / f"{name}.mp4", images[:4])
    write_identities(directory / "photos", ["ada", "bob"], [0, 1])
    (directory / "keyframes.csv").write_text(f"frame,x,y,w,h\n0,{BOX}\n")
    (directory / "videos.csv").write_text(f"video,x,y,w,h\na.mp4,{BOX}\nb.mp4,{BOX}\n")
    (directory / "recipe.toml").write_text(RECIPE)
    return directory
