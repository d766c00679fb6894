"""Finds the quotas that could select a namespace, without looking at each.

A quota is indexed under anchors: sets of facts, one of which is wholly true of any namespace that it selects. A
namespace offers each small set of its own facts. Anchors of several facts keep a label that all quotas share from
waking them all. A namespace with many facts has too many such sets, so quotas are indexed at each depth, and the
namespace picks the greatest that it can afford.
"""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import combinations, product
from math import comb, prod

from kuberq import Object

from ._selector import Clause, Fact, Selector, key_facts, value_facts

_DEPTHS = (3, 2, 1)
_MOST_SETS = 64


def anchors_of(selector: Selector) -> Iterator[str]:
    """A selector that only excludes has the empty anchor, which every namespace offers."""
    for depth in _DEPTHS:
        clauses: list[Clause] = sorted(selector.values, key=len)[:depth] or list(selector.keys[:1])
        while len(clauses) > 1 and prod(map(len, clauses)) > _MOST_SETS:
            clauses.pop()
        yield from (_anchor(depth, facts) for facts in product(*clauses))


def offered_by(namespace: Object) -> Iterator[str]:
    values = value_facts(namespace)
    depth = next((depth for depth in _DEPTHS if _count_sets(len(values), depth) <= _MOST_SETS), 1)
    for size in range(depth + 1):
        yield from (_anchor(depth, facts) for facts in combinations(values, size))
    yield from (_anchor(depth, [fact]) for fact in key_facts(namespace))


def _count_sets(facts: int, depth: int) -> int:
    return sum(comb(facts, size) for size in range(depth + 1))


def _anchor(depth: int, facts: Iterable[Fact]) -> str:
    """Short, since Redis holds many for each namespace. A collision costs one needless sync."""
    return blake2b(repr((depth, sorted(set(facts)))).encode(), digest_size=6).hexdigest()
