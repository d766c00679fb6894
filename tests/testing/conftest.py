import pytest

from kuberq import Controller


@pytest.fixture
def notes():
    """A controller of labelled ConfigMaps, which each test gives a sync function."""
    return Controller("notes", "v1", "ConfigMap", labels="note")


@pytest.fixture
def add_note(sandbox):
    def add(name="a", **data):
        metadata = {"name": name, "labels": {"note": "yes"}}
        return sandbox.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    return add
