"""Find species names that are probably one name typed in two ways."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from mmfs_marine.io.labels.draft import Problem

# Shorter words differ by one letter too often to mean anything: cod and cob, sp. A and sp. B.
_SHORTEST_WORD = 4


def alike_names(species: Sequence[str]) -> Iterator[Problem]:
    """Report names that differ only by case or spacing (an error) or by one letter (a warning)."""
    spellings: dict[str, str] = {}
    neighbours: dict[tuple[str, str], list[str]] = {}
    for name in species:
        words = re.split(r"[\s_-]+", name.casefold())
        first = spellings.setdefault("".join(words), name)
        if first != name:
            message = (
                f"The species {first!r} and {name!r} differ only by case or spaces, and would be "
                "learnt as two. Spell them the same way."
            )
            yield Problem("error", "same-name", message)
            continue
        others: dict[str, None] = {}
        for key in _slips(words):
            others.update(dict.fromkeys(neighbours.setdefault(key, [])))
            neighbours[key].append(name)
        for other in others:
            if other != name:
                message = (
                    f"The species {other!r} and {name!r} differ by one letter or accent. "
                    "If they are one species, spell them the same way."
                )
                yield Problem("warning", "similar-name", message)


def _slips(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield keys that two names share when one slip of the hand turns one into the other.

    A key is the text before and after a gap, so the work grows with the number of names, not
    with the number of pairs.
    """
    decomposed = unicodedata.normalize("NFD", "".join(words))
    yield "accents", "".join(c for c in decomposed if not unicodedata.combining(c)) + "\n"
    text, start = "".join(words)[:200], 0
    for word in words:
        for at in range(start, min(start + len(word), len(text)) + 1):
            if len(word) >= _SHORTEST_WORD - 1:
                yield text[:at], text[at:]
            if len(word) >= _SHORTEST_WORD and at < start + len(word) and text[at:][:1].isalpha():
                yield text[:at], text[at + 1 :]
                if (pair := text[at : at + 2]).isalpha():
                    yield f"{text[:at]}\n{''.join(sorted(pair))}", text[at + 2 :]
        start += len(word)
