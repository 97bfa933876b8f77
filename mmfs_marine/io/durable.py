"""Writes that survive a kill or a full disk. One writer at a time for each path."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from mmfs_marine.structures import InputError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.part")
    try:
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Replace a file with UTF-8 text, all or nothing."""
    with replacing(path) as stream:
        stream.write(text.encode())


def parse_json(text: bytes, where: object) -> Any:
    """Parse JSON that we wrote ourselves, naming the place if it has been spoiled since."""
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{where} is damaged ({error}). Restore it from a backup.") from error


class Journal:
    """A file of JSON lines that only grows. A line without its newline was never written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        stored = path.read_bytes() if path.exists() else b""
        self._end = stored.rfind(b"\n") + 1
        self.entries: list[Any] = [
            parse_json(line, f"{path}, line {number},")
            for number, line in enumerate(stored[: self._end].splitlines(), 1)
        ]

    def append(self, entry: Any) -> None:
        """Add an entry, and return once it is on disk."""
        line = json.dumps(entry).encode() + b"\n"
        with self.path.open("ab") as stream:
            stream.truncate(self._end)
            stream.write(line)
            stream.flush()
            os.fsync(stream.fileno())
        self._end += len(line)
        self.entries.append(entry)
