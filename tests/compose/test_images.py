"""How base images are chosen, with a stand-in for the engine's answers."""

import pytest

from benchmarks.load import images
from benchmarks.load.images import OFFICIAL, STANDINS, base_images


@pytest.fixture
def choose(monkeypatch):
    """Returns the images, the pulls that were tried, and whether stand-ins were built."""
    for variable in OFFICIAL:
        monkeypatch.delenv(variable, raising=False)

    def choose(*, present=(), registry):
        pulls, builds = [], []
        monkeypatch.setattr(images, "has_image", lambda name: name in present)
        monkeypatch.setattr(images, "succeeds", lambda *command, timeout: pulls.append(command[-1]) or registry)
        monkeypatch.setattr(images, "build_standins", lambda: builds.append(True))
        return base_images(), pulls, bool(builds)

    return choose


def test_every_base_image_in_the_compose_file_has_a_standin():
    assert OFFICIAL.keys() == STANDINS.keys()


def test_official_images_are_used_where_they_can_be_pulled(choose):
    assert choose(registry=True) == (OFFICIAL, list(OFFICIAL.values()), False)


def test_standins_are_built_where_they_cannot(choose):
    assert choose(registry=False) == (STANDINS, list(OFFICIAL.values()), True)


def test_no_registry_is_asked_once_there_are_standins(choose):
    assert choose(present=STANDINS.values(), registry=False) == (STANDINS, [], True)


def test_a_variable_overrides_one_image(choose, monkeypatch):
    monkeypatch.setenv("REDIS_IMAGE", "redis:7")
    chosen, _, _ = choose(present=OFFICIAL.values(), registry=False)
    assert chosen == OFFICIAL | {"REDIS_IMAGE": "redis:7"}
