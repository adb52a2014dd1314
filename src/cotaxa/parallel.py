"""Independent tasks, spread over cores and over jobs without changing their results."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

T = TypeVar("T")


class Shard(NamedTuple):
    """One job's part of a list of tasks: job `number`, from 0, of `jobs`."""

    number: int
    jobs: int


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """`items`, with a progress bar if they take a while and standard error is a terminal."""
    bar: Iterable[T] = tqdm(items, description, total, leave=False, disable=None, delay=1)
    return bar


def run_tasks(tasks: Sequence[Callable[[], T]], description: str, *, threads: int = 1) -> list[T]:
    """Run independent tasks, with results that do not depend on the number of workers.

    Linear algebra stays on one thread, because its rounding depends on the thread count.

    Parameters
    ----------
    tasks : sequence of callables
        Functions of no arguments, which may be closures. Each owns its random stream
        (`seeds.rng_for`) and relies on no global state, which a worker does not inherit.
    description : str
        The title of the progress bar.
    threads : int, default 1
        The most worker processes to use. They end when this process does.

    Returns
    -------
    list
        The tasks' results, in order.

    Examples
    --------
    >>> run_tasks([lambda: 1, lambda: 2], "Counting")
    [1, 2]
    """
    if (workers := min(threads, len(tasks))) <= 1:
        with threadpool_limits(1):
            return [task() for task in progress(tasks, description)]
    import joblib  # slow to import

    # Processes, since threads would share one interpreter's lock, and joblib's forking backend
    # cannot send closures. Arrays are copied: numba would compile again for a read-only map.
    with threadpool_limits(1), joblib.parallel_config("loky", inner_max_num_threads=1):
        results = joblib.Parallel(
            workers,
            return_as="generator",
            batch_size=1,
            max_nbytes=None,
            initializer=_watch,
            initargs=(os.getpid(),),
        )(joblib.delayed(task)() for task in tasks)
        return list(progress(results, description, len(tasks)))


def run_shard(
    tasks: Sequence[Callable[[], T]], description: str, *, shard: Shard, threads: int = 1
) -> dict[int, T]:
    """The results of one job's share of the tasks, by their place in the list."""
    places = range(shard.number, len(tasks), shard.jobs)
    results = run_tasks([tasks[place] for place in places], description, threads=threads)
    return dict(zip(places, results, strict=True))


def gather(shards: Iterable[Mapping[int, T]]) -> list[T]:
    """The results of all shards, as `run_tasks` would have returned them."""
    merged = {place: result for shard in shards for place, result in shard.items()}
    return [merged[place] for place in range(len(merged))]


def _watch(parent: int) -> None:
    """End this worker when `parent` ends. A killed process cannot stop its workers itself."""

    def wait() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
