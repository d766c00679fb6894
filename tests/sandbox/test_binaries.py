import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kuberq._sandbox import binaries, fetch, find_binary
from kuberq._usage import UsageError


def program(folder, name, prints=""):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    path.write_text(f"#!/bin/sh\necho '{prints}'\n")
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def _bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path / "assets"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'first'}:{tmp_path / 'second'}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def fetched(monkeypatch):
    """The packages asked for. Every test that uses a real server covers the real download."""
    packages = []

    def slow_fetch(name, spec, prefix):
        packages.append(spec.split()[0])
        time.sleep(0.05)
        program(prefix / "bin", name)

    monkeypatch.setattr(binaries, "_fetch", slow_fetch)
    return packages


def test_assets_come_first_then_path_then_the_cache(tmp_path, fetched):
    for expected in [program(tmp_path / folder, "etcd") for folder in ("assets", "first", "second")]:
        assert find_binary("etcd") == expected
        expected.unlink()
    assert fetched == []
    assert find_binary("etcd").is_relative_to(tmp_path / "cache" / "kuberq")


def test_a_redis_older_than_7_is_passed_over(tmp_path):
    program(tmp_path / "first", "redis-server", "Redis server v=6.2.14 sha=0")
    recent = program(tmp_path / "second", "redis-server", "Redis server v=7.0.15 sha=0")
    assert find_binary("redis-server") == recent


def test_concurrent_callers_share_one_fetch_of_only_the_package_needed(fetched):
    with ThreadPoolExecutor(4) as threads:
        found = set(threads.map(find_binary, ["redis-server"] * 4))
    assert len(found) == 1
    assert fetched == ["redis-server"]


def test_an_interrupted_fetch_is_done_again_from_scratch(monkeypatch, fetched):
    def interrupted(name, spec, prefix):
        program(prefix / "bin", name)
        program(prefix / "bin", "half-written")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(binaries, "_fetch", interrupted)
        find_binary("etcd")
    assert [path.name for path in find_binary("etcd").parent.iterdir()] == ["etcd"]
    assert fetched == ["etcd"]


def test_a_failed_download_names_the_cause_and_the_fix_in_one_line(monkeypatch):
    with socket.socket() as refusing_proxy:
        refusing_proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{refusing_proxy.getsockname()[1]}")
        with pytest.raises(UsageError, match=r"^cannot fetch etcd .*refused.*put etcd on PATH$"):
            find_binary("etcd")


def test_a_platform_with_no_build_is_named(monkeypatch, tmp_path):
    async def solve(*args, **kwargs):
        raise fetch.SolverError("no candidates")

    monkeypatch.setattr(fetch, "solve", solve)
    with pytest.raises(UsageError, match=r"has no etcd .* this \S+ machine; put etcd on PATH"):
        fetch.fetch("etcd", "etcd", tmp_path / "prefix")


def test_an_install_that_cannot_fetch_says_what_it_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(UsageError, match=r"^cannot fetch etcd without py-rattler; .* put etcd on PATH$"):
        find_binary("etcd")


def test_an_unusable_cache_folder_names_the_variable_that_moves_it(tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(UsageError, match="set XDG_CACHE_HOME"):
        find_binary("etcd")
