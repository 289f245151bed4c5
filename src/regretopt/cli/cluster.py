"""The `--scheduler` option that the commands share."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Annotated

import typer

Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address instead of in threads.")
]


@contextmanager
def executor_for(address: str | None) -> Iterator[Executor | None]:
    """Yield an executor on the Dask scheduler at `address`, or None, which means this process's threads."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("--scheduler needs Dask; install regretopt with its `dask` extra.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except OSError:
        raise OSError(f"--scheduler is {address}, where no Dask scheduler answers; check the address.") from None
    with client:
        # Without pure=False, Dask would hash every batch of rows to look for repeats.
        yield client.get_executor(pure=False)
