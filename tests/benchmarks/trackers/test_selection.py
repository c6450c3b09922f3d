import pytest

from siamfc import InputError
from siamfc.benchmarks.trackers.selection import select_trackers
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.models.registry import BUNDLED_TRACKERS, find_weights


def copy_mobile_weights(path):
    path.parent.mkdir(exist_ok=True)
    return str(find_weights("mobile").copy(path))


@pytest.mark.parametrize("model", BUNDLED_TRACKERS)
def test_select_trackers_has_variants_of_every_bundled_tracker(model):
    specs = select_trackers([model, f"{model}-no-recovery", f"{model}-eager"])
    assert [(spec.model, spec.recover, spec.backend) for spec in specs] == [
        (model, True, Backend.DEFAULT),
        (model, False, Backend.DEFAULT),
        (model, True, Backend.EAGER),
    ]


def test_select_trackers_sets_scales_of_alexnet_variants():
    specs = select_trackers(["alexnet", "alexnet-3-scales", "alexnet-5-scales", "alexnet-eager"])
    assert [spec.scales for spec in specs] == [None, 3, 5, 3]


@pytest.mark.parametrize("stem", ["run-no-recovery", "run-eager", "alexnet-3-scales", "nano"])
def test_select_trackers_derives_no_option_from_file_name(stem, tmp_path):
    path = copy_mobile_weights(tmp_path / f"{stem}.safetensors")
    assert select_trackers([path]) == [TrackerSpec(stem, path)]


def test_select_trackers_names_training_output_after_its_directory(tmp_path):
    [spec] = select_trackers([copy_mobile_weights(tmp_path / "experiment" / "model.safetensors")])
    assert spec.name == "experiment"


def test_select_trackers_rejects_duplicate_names(tmp_path):
    with pytest.raises(InputError, match="both be named mobile"):
        select_trackers(["mobile", copy_mobile_weights(tmp_path / "mobile.safetensors")])


def test_select_trackers_appends_available_baselines_on_cpu(baseline_directory):
    specs = select_trackers(["mobile"], baseline_directory, device="cuda")
    assert [(spec.name, spec.device) for spec in specs[:2]] == [("mobile", "cuda"), ("nanotrack-v3", "cpu")]


@pytest.mark.parametrize("model", ["vit", "mobile"])
def test_select_trackers_names_missing_baseline_files(model, tmp_path):
    with pytest.raises(InputError, match="vittrack"):
        select_trackers([model], tmp_path)


def test_select_trackers_rejects_invalid_device():
    with pytest.raises(InputError, match="no device 'gpu'"):
        select_trackers(["mobile"], device="gpu")
