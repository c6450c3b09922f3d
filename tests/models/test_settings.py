import pytest

from siamfc.inference.loader import load_weights
from siamfc.models.registry import ARCHITECTURES, parse_settings


@pytest.mark.parametrize(
    "architecture, key, value",
    [
        ("mobile", "lost_threshold", 7),
        ("mobile", "lost_threshold", float("nan")),
        ("mobile", "template_update_interval", True),
        ("mobile", "size_update_rate", "fast"),
        ("mobile", "search_size", 200),
        ("mobile", "search_size", 128),
        ("mobile", "reduced_search_max_aspect_cells", 6),
        ("mobile", "windo_weight", 1),
        ("alexnet", "search_size", 3),
        ("alexnet", "search_size", 127),
        ("matcher", "embedding", "vgg"),
        ("matcher", "zooms", [3]),
        ("matcher", "zooms", []),
        ("matcher", "head", "two-channel"),
    ],
)
def test_invalid_setting_error_names_its_key(architecture, key, value):
    with pytest.raises(ValueError, match=key):
        parse_settings({"architecture": architecture, key: value})


def test_unknown_architecture_error_lists_the_known_ones():
    with pytest.raises(ValueError, match=r"siamrpn.*mobile"):
        parse_settings({"architecture": "siamrpn"})


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_default_settings_round_trip(name):
    settings = ARCHITECTURES[name].settings_type()
    assert settings.architecture == name
    assert parse_settings(settings.to_dict()) == settings


@pytest.mark.parametrize("name", ["mobile", "alexnet"])
def test_defaults_describe_the_bundled_tracker(name):
    assert load_weights(name).settings == ARCHITECTURES[name].settings_type()
