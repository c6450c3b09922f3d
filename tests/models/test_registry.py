from dataclasses import astuple
from pkgutil import resolve_name

import pytest

from siamfc.models.registry import ARCHITECTURES, BUNDLED_MODELS, WEIGHTS_DIRECTORY, find_weights


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_architecture_references_resolve(name):
    references = [value for value in astuple(ARCHITECTURES[name]) if isinstance(value, str)]
    assert references
    assert all(callable(resolve_name(reference)) for reference in references)


def test_bundled_weights_fit_the_size_budget():
    assert sum(path.stat().st_size for path in WEIGHTS_DIRECTORY.iterdir()) < 35e6


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_bundled_model_card_names_its_recipe(name):
    assert f"siamfc train {name}" in (WEIGHTS_DIRECTORY / f"{name}.md").read_text()


@pytest.mark.parametrize("name", BUNDLED_MODELS)
def test_bundled_weights_contain_no_local_path(name):
    assert b"site-packages" not in find_weights(name).read_bytes()
