"""Writing a file so that a reader sees the old one or the new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block ends without an error."""
    given = Path(path)
    if given.is_dir():
        raise IsADirectoryError(f"{given} is a folder; give the name of a file.")
    if given.exists() and not given.is_file():  # a pipe or a device cannot be replaced
        yield given
        return
    final = given.resolve()
    if not final.parent.is_dir():
        raise FileNotFoundError(f"cannot write {given}: the folder {given.parent} does not exist; create it first.")
    temporary = final.with_name(f".{secrets.token_hex(6)}.part{given.suffix}")
    try:
        temporary.touch(exist_ok=False)
        if final.exists():
            shutil.copymode(final, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)
