"""Work on several threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def core_count() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


def ahead[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result]:
    """`map` on `threads` threads. Unlike an executor's own, it takes items only a little before they are wanted."""
    pool, pending = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
