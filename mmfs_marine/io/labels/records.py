"""What a row of a table says, whatever the order of its columns."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mmfs_marine.io.labels.draft import Split


class Record(NamedTuple):
    """A box, or with an empty `box`, a picture that has none."""

    where: str
    picture: str
    species: str
    box: Sequence[str]
    """Still text: whether 1,234 is doubtful depends on the whole table."""
    ignored: bool = False
    score: float = 1.0
    size: tuple[float, float] | None = None
    split: Split | None = None


class Layout(NamedTuple):
    """How to read one kind of table."""

    name: str
    parse: Callable[[list[str], str], Record | None]
    """Takes a row's cells and its place for messages; gives None for a comment or a header."""
    to_xyxy: Callable[[Sequence[float]], Sequence[float]] = tuple
    doubt: str = ""
    """Why the table cannot be trusted if it turns out to be in fractions."""
