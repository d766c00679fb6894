import json
import time

import pytest
import urllib3

from tests.support.proxy import ApiProxy
from tests.support.wait import wait_for

BOOKMARK = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7"}}}


@pytest.fixture
def proxy(cluster):
    with ApiProxy(cluster) as proxy:
        yield proxy


@pytest.fixture
def path(namespace):
    return f"/api/v1/namespaces/{namespace}/configmaps"


@pytest.fixture
def call(proxy, path):
    with urllib3.PoolManager(retries=False, timeout=30) as pool:
        yield lambda method, query="", **options: pool.request(method, proxy.url + path + query, **options)


@pytest.fixture
def watch(call):
    return lambda: call("GET", "?watch=true&resourceVersion=0", preload_content=False).read_chunked()


def test_requests_are_recorded_and_forwarded_as_the_admin(proxy, call, api, path):
    assert call("POST", "?fieldManager=me", json={"metadata": {"name": "a"}}).status == 201
    assert api.find(f"{path}/a")
    assert [(r.method, r.path, r.query) for r in proxy.requests] == [("POST", path, {"fieldManager": "me"})]


def test_a_canned_response_answers_only_so_many_matching_requests(proxy, call):
    rule = proxy.respond("limit=1", 429, "slow down", headers={"Retry-After": 3}, times=2)
    responses = [call("GET", query) for query in ("", "?limit=1", "?limit=1", "?limit=1")]
    assert [response.status for response in responses] == [200, 429, 429, 200]
    assert (responses[1].data, responses[1].headers["Retry-After"], rule.hits) == (b"slow down", "3", 2)


def test_a_hook_runs_before_its_request_is_forwarded(proxy, call, api, path):
    proxy.before("GET", lambda request: api.create(path, {"metadata": {"name": "a"}}))
    assert len(call("GET").json()["items"]) == 1


def test_a_watch_can_be_answered_with_canned_events(proxy, watch):
    proxy.respond_with_events("configmaps", BOOKMARK)
    assert [json.loads(chunk) for chunk in watch()] == [BOOKMARK]


def test_a_watch_carries_real_and_injected_events_until_closed(proxy, watch, api, path):
    chunks = watch()
    created = api.create(path, {"metadata": {"name": "a"}})
    assert json.loads(next(chunks)) == {"type": "ADDED", "object": created}
    proxy.send_event(BOOKMARK)
    assert json.loads(next(chunks)) == BOOKMARK
    proxy.close_watches()
    assert list(chunks) == []


def test_a_stalled_watch_delivers_nothing_while_a_new_one_works(proxy, watch, api, path):
    stalled = watch()
    proxy.stall_watches()
    api.create(path, {"metadata": {"name": "a"}})
    assert json.loads(next(watch()))["type"] == "ADDED"
    proxy.close_watches()
    assert list(stalled) == []


def test_a_watch_can_lag_and_be_split_inside_a_character(proxy, watch):
    chunks = watch()
    proxy.lag_watches(0.2)
    proxy.split_watches(1)
    sent = time.monotonic()
    proxy.send_event("é".encode())
    assert [next(chunks), next(chunks)] == [b"\xc3", b"\xa9"]
    assert time.monotonic() - sent >= 0.2


def test_a_watch_ends_when_its_client_leaves(proxy, call):
    response = call("GET", "?watch=true&resourceVersion=0", preload_content=False)
    assert len(proxy.open_watches()) == 1
    response.close()
    wait_for(lambda: not proxy.open_watches())
