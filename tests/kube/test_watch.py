import json

import pytest

from kuberq import errors
from kuberq._kube.watch import MAX_BATCH
from tests.kube.front import answer, begin_stream, hang_up, send_chunk
from tests.kube.helpers import WATCH, config_maps, named

SEPARATORS = "a\u2028b\u2029c\x85d\U0001f600"


def line(type="ADDED", **object):
    return json.dumps({"type": type, "object": object}, ensure_ascii=False).encode() + b"\n"


def read_events(stream, count):
    batches = []
    while sum(map(len, batches)) < count:
        batches.append(stream.read(30))
        assert batches[-1]
    return [event for batch in batches for event in batch], batches


@pytest.fixture
def scripted(fronted, front):
    """An open watch, and the server's end of it."""
    front.script.append(begin_stream)
    with fronted.watch("/api/v1/secrets", query=WATCH, idle_timeout=60) as stream:
        yield stream, front.connections[0]


def test_a_quiet_spell_harms_nothing_and_large_events_arrive_whole(client, api, namespace):
    client.throttle = lambda: pytest.fail("watches are not throttled")
    with client.watch(config_maps(namespace), query=WATCH, idle_timeout=60) as stream:
        assert stream.read(0) == stream.read(0.05) == []
        data = {"text": SEPARATORS * 50_000}
        api.create(config_maps(namespace), named("a", data=data))
        [event] = stream.read(30)
    assert (event["type"], event["object"]["data"]) == ("ADDED", data)


def test_a_watch_that_the_server_ends_gives_its_events_and_then_none(client, api, namespace):
    for number in range(5):
        api.create(config_maps(namespace), named(f"n{number}"))
    query = {**WATCH, "timeoutSeconds": "2"}
    with client.watch(config_maps(namespace), query=query, idle_timeout=60) as stream:
        events, _ = read_events(stream, 5)
        assert stream.read(30) is None
    assert sorted(event["object"]["metadata"]["name"] for event in events) == ["n0", "n1", "n2", "n3", "n4"]


def test_a_backlog_comes_in_order_in_bounded_batches(scripted):
    stream, server = scripted
    send_chunk(server, b"".join(line(n=number) for number in range(700)))
    events, batches = read_events(stream, 700)
    assert [event["object"]["n"] for event in events] == list(range(700))
    assert 1 < max(map(len, batches)) <= MAX_BATCH


def test_an_event_split_at_every_byte_is_one_intact_event(scripted):
    stream, server = scripted
    for byte in line(text=SEPARATORS):
        assert stream.read(0.001) == []
        send_chunk(server, bytes([byte]))
    assert stream.read(30) == [{"type": "ADDED", "object": {"text": SEPARATORS}}]


@pytest.mark.parametrize(
    ("status", "expected", "retry_after"),
    [
        ({"code": 410, "reason": "Expired"}, errors.Expired, None),
        ({"code": 429, "details": {"retryAfterSeconds": 7}}, errors.TooManyRequests, 7),
    ],
)
def test_an_error_event_is_raised_after_the_events_before_it(scripted, status, expected, retry_after):
    stream, server = scripted
    send_chunk(server, line(n=1) + line("ERROR", message="hunter2", **status) + line(n=2))
    assert [event["object"] for event in stream.read(30)] == [{"n": 1}]
    with pytest.raises(expected) as caught:
        stream.read(30)
    assert caught.value.retry_after == retry_after
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "end",
    [hang_up, lambda server: send_chunk(server, b""), lambda server: send_chunk(server, b"junk\n")],
    ids=["cut", "ended mid-event", "garbled"],
)
def test_a_broken_watch_is_unreachable_after_its_whole_events(scripted, end):
    stream, server = scripted
    send_chunk(server, line(n=1) + line(n=2)[:10])
    end(server)
    assert len(stream.read(30)) == 1
    with pytest.raises(errors.Unreachable):
        stream.read(30)


def test_a_silent_watch_is_unreachable(client, namespace):
    with (
        client.watch(config_maps(namespace), query=WATCH, idle_timeout=2) as stream,
        pytest.raises(errors.Unreachable, match="silent for 2 s"),
    ):
        stream.read(3600)


def test_a_refused_watch_is_left_to_the_caller(fronted, front):
    front.script.append(answer(429, b"busy", retry_after=3))
    with pytest.raises(errors.TooManyRequests) as caught:
        fronted.watch("/api/v1/pods", query=WATCH, idle_timeout=60)
    assert (caught.value.retry_after, len(front.requests)) == (3, 1)
