"""Any exception as text, without the response bodies that the official client puts in its own."""

from collections.abc import Iterator
from traceback import TracebackException
from typing import Any

_HANDSHAKE_DETAILS = " -+-+- "  # websocket-client puts headers and body after this


def describe_error(error: BaseException) -> str:
    """One line: the exception's type and message, and those of a group's members."""
    return _describe(error, _replacements(error))


def format_traceback(error: BaseException) -> str:
    """What Python would print, chained exceptions and groups included."""
    replacements = _replacements(error)
    report = TracebackException.from_exception(error)
    pending: list[tuple[Any, Any]] = [(report, error)]
    while pending:
        node, raised = pending.pop()
        if node is None:
            continue
        node._str = _message(raised, replacements)
        if isinstance(node.__notes__, list):
            node.__notes__ = [_scrub(str(note), replacements) for note in node.__notes__]
        pending += [(node.__cause__, raised.__cause__), (node.__context__, raised.__context__)]
        if node.exceptions:
            pending += zip(node.exceptions, raised.exceptions, strict=True)
    return "".join(report.format())


def _describe(error: BaseException, replacements: dict[str, str]) -> str:
    text = " ".join(_message(error, replacements).split())
    if isinstance(error, BaseExceptionGroup):
        text += f": {'; '.join(_describe(member, replacements) for member in error.exceptions)}"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _message(error: BaseException, replacements: dict[str, str]) -> str:
    return _summary(error) or _scrub(_text(error), replacements)


def _summary(error: Any) -> str | None:
    """What may be said of an exception that quotes the server or an object. None for any other."""
    classes = {(cls.__module__.partition(".")[0], cls.__name__) for cls in type(error).__mro__}
    if ("kubernetes", "ApiException") in classes:
        # The official watch appends the server's message to the reason, and `stream` the whole answer.
        reason = str(error.reason).partition(_HANDSHAKE_DETAILS)[0]
        return f"{error.status} {reason.partition(': ')[0] if error.status else reason}"
    if ("websocket", "WebSocketBadStatusException") in classes:
        return _text(error).partition(_HANDSHAKE_DETAILS)[0]
    if ("pydantic_core", "ValidationError") in classes:  # the official models quote the values they reject
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return f"invalid {error.title}: {'; '.join(problems)}"
    return None


def _replacements(error: BaseException) -> dict[str, str]:
    """Text to take out of other exceptions' messages, as after `raise Failed(f"cannot patch: {error}")`."""
    replacements = {}
    for related in _family(error):
        if summary := _summary(related):
            replacements[_text(related)] = summary
            for body in (getattr(related, "body", None), getattr(related, "resp_body", None)):
                if body:
                    text = body.decode(errors="replace") if isinstance(body, bytes) else str(body)
                    for form in (text, repr(body), text.strip()):
                        replacements[form] = "(response body withheld)"
    return replacements


def _family(error: BaseException) -> Iterator[BaseException]:
    seen = set()
    pending: list[object] = [error]
    while pending:
        each = pending.pop()
        if isinstance(each, BaseException) and id(each) not in seen:
            seen.add(id(each))
            yield each
            pending += [each.__cause__, each.__context__, *each.args]
            if isinstance(each, BaseExceptionGroup):
                pending += each.exceptions


def _scrub(text: str, replacements: dict[str, str]) -> str:
    for unsafe in sorted(filter(None, replacements), key=len, reverse=True):
        text = text.replace(unsafe, replacements[unsafe])
    # An ApiException's text that was copied with no link to the exception itself.
    return text.partition("HTTP response headers: ")[0].partition("HTTP response body: ")[0]


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<exception str() failed>"
