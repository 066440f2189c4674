"""Independent jobs on this machine's cores or on a Dask cluster, with the same results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config

from discovery_lab.errors import InputError
from discovery_lab.gaussian import threads_for
from discovery_lab.terminal import progress

Result = TypeVar("Result")
CONNECT_SECONDS = 5


def run_jobs(
    function: Callable[..., Result],
    jobs_arguments: Sequence[tuple[Any, ...]],
    *,
    jobs: int = -1,
    scheduler: str | None = None,
    label: str | None = None,
) -> list[Result]:
    """`function` on each tuple, in order. -1 jobs is one per core; a label shows a progress bar."""
    if jobs < 1 and jobs != -1:
        raise InputError(f"jobs must be 1 or more, or -1 for every core, not {jobs}.")
    calls = (delayed(_on_one_thread)(function, arguments) for arguments in jobs_arguments)
    with _backend(scheduler):
        results: Iterable[Result] = Parallel(-1 if scheduler else jobs, return_as="generator")(
            calls
        )
        return list(progress(results, label, len(jobs_arguments)) if label else results)


def _on_one_thread(function: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
    with threads_for(large=False):  # rounding depends on the number of threads
        return function(*arguments)


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. In the clone: pip install ".[cluster]"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client, parallel_config(backend="dask"):
        if not client.nthreads():
            raise InputError(f"The Dask scheduler at {scheduler} has no workers.")
        yield
