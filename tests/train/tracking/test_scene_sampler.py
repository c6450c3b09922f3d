import numpy as np

from siamfc.train.tracking.object_pool import ObjectPool
from siamfc.train.tracking.pair_settings import PairSettings
from siamfc.train.tracking.scene_sampler import SceneSampler
from tests.helpers.media import write_images
from tests.train import datasets


def test_template_swap_selects_an_initial_exemplar_of_the_same_class(tmp_path):
    objects = [("tall", (50, 10, 15, 60)), ("tall", (50, 10, 20, 60)), ("square", (30, 20, 40, 40))]
    write_images(tmp_path / "JPEGImages", [datasets.IMAGES[0]] * len(objects), "{}.jpg", 0)
    (tmp_path / "Annotations").mkdir()
    for index, (class_name, box) in enumerate(objects):
        annotation = datasets.format_xml_annotation(box, 1, f"<name>{class_name}</name>")
        (tmp_path / "Annotations" / f"{index}.xml").write_text(annotation)
    dataset = datasets.read_dataset(tmp_path)
    settings = PairSettings(template_swap_probability=1)
    sampler = SceneSampler(np.random.default_rng(0), ObjectPool([dataset], cache_bytes=0), settings)

    widths = set()
    for _ in range(40):
        spec = sampler.sample_pair_spec(dataset)
        widths.add(tuple(round(view.instance.box.w) for view in (spec.initial, spec.recent, spec.search)))
    assert widths == {(15, 15, 15), (20, 15, 15), (15, 20, 20), (20, 20, 20), (40, 40, 40)}
