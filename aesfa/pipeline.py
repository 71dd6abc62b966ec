"""Lets the stages of a video job overlap, while only a few frames exist at once."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat


def in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result]:
    """`map` on other threads, a little ahead of the consumer. Closing it waits for them."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def ahead[Item](items: Iterable[Item]) -> Generator[Item]:
    """The same items, none of which is None, produced on another thread."""
    results = in_order(lambda iterator: next(iterator, None), repeat(iter(items)), 1)
    try:
        while (item := next(results)) is not None:
            yield item
    finally:
        results.close()
