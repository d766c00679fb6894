"""What `docker compose up` gives a user."""

import json
import re
import subprocess
import sys
from contextlib import closing

import pytest
import urllib3

from benchmarks.load.generator import Generator
from deploy.standins.commands import ROOT, run
from kuberq._kube.client import connect
from tests.support.wait import wait_for

pytestmark = [pytest.mark.docker, pytest.mark.timeout(300, func_only=True)]


def test_only_the_dashboard_and_the_api_are_published_and_only_on_loopback(stack):
    published = {
        (container["Config"]["Labels"]["com.docker.compose.service"], binding["HostIp"])
        for container in map(stack.inspect, stack.containers())
        for bindings in container["NetworkSettings"]["Ports"].values()
        for binding in bindings or ()
    }
    assert published == {("dashboard", "127.0.0.1"), ("kube-apiserver", "127.0.0.1")}


def test_the_dashboard_wants_the_generated_password(stack):
    url = f"http://{stack.address('dashboard', 9181)}/"
    password = stack.read("/credentials/dashboard-password").strip()

    def status(**headers):
        try:
            return urllib3.request("GET", url, headers=urllib3.make_headers(**headers), timeout=30).status
        except urllib3.exceptions.HTTPError:
            return None

    assert wait_for(status, 60) == 401
    assert status(basic_auth=f"kuberq:{password}") == 200


def test_the_host_kubeconfig_reaches_the_api(stack, tmp_path):
    config = json.loads(stack.read("/credentials/host-kubeconfig"))
    # It names API_PORT, which the tests leave to the engine.
    config["clusters"][0]["cluster"]["server"] += stack.address("kube-apiserver", 6443).partition(":")[2]
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    with closing(connect(str(tmp_path / "kubeconfig"), None)) as client:
        assert client.request("GET", "/apis/load.example.com/v1/widgets")["kind"] == "WidgetList"


def test_a_second_up_keeps_the_credentials_and_the_stack_working(stack):
    token = stack.read("/credentials/tokens.csv")
    stack.compose("up", "--detach", "--scale", "worker=2")
    assert stack.read("/credentials/tokens.csv") == token
    with Generator(stack, objects=3, sync_seconds=0) as generator:
        generator.change_all()
        assert generator.lost(60) == []


def test_a_stopped_stack_comes_up_again(stack):
    stack.compose("stop")
    stack.compose("up", "--detach")
    stack.wait_until_ready("watcher", "scheduler", "worker")
    with Generator(stack, objects=3, sync_seconds=0) as generator:
        generator.change_all()
        assert generator.lost(60) == []


def test_the_load_test_writes_its_report_and_removes_its_containers(project, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("KUBERQ_IMAGE", project.image)
    small = ["--objects=20", "--rate=10", "--seconds=1", "--workers=1", "--workers=2", f"--out={tmp_path}"]

    done = subprocess.run([sys.executable, "-m", "benchmarks.load", *small], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report.md").read_text() in done.stdout
    assert (tmp_path / "throughput.png").read_bytes().startswith(b"\x89PNG")
    rounds = json.loads((tmp_path / "results.json").read_text())["rounds"]
    assert [(r["workers"], r["changes"], r["lost"], r["overlapping"]) for r in rounds] == [
        (1, 50, 0, 0),
        (2, 50, 0, 0),
    ]
    assert all(r["p50_seconds"] >= 0.1 and round(r["requests_per_change"]) == 1 for r in rounds)
    [name] = re.findall(r"Compose project (\S+)", done.stderr)
    assert run("docker", "ps", "--all", "--quiet", f"--filter=label=com.docker.compose.project={name}") == ""
