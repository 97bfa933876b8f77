"""Text, numbers, JSON, YAML and XML from label files, within the limits and with plain errors."""

import math
import re
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import msgspec
import yaml
from defusedxml import DefusedXmlException, ElementTree

from mmfs_marine.io import limits
from mmfs_marine.structures import InputError

T = TypeVar("T")

_YES = frozenset({"1", "1.0", "true", "yes", "y"})
_NO = frozenset({"", "0", "0.0", "-1", "false", "no", "n", "unspecified"})


def read_text(path: Path, limit: int = limits.MAX_LABEL_BYTES) -> str:
    """Return a UTF-8 file's text, with any line ending as a newline."""
    limits.check_size(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path}: is not in the UTF-8 encoding (byte {error.start}). Save it as UTF-8; in a "
            'spreadsheet, choose "CSV UTF-8".'
        ) from error


def number(text: str | None, where: object) -> float:
    """Return a finite number, written with a decimal point or a decimal comma."""
    try:
        value = float((text or "").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(
            f"{where}: expected a number, found {(text or '')[:40]!r}. Write it plainly, "
            "without units or thousands separators."
        )
    return value


def flag(text: str | None, where: object) -> bool:
    """Return a yes or no; an absent one is no."""
    word = (text or "").strip().lower()
    if word not in _YES and word not in _NO:
        raise InputError(f"{where}: expected 0 or 1, found {word[:40]!r}. Correct it.")
    return word in _YES


def parse_json(text: str, shape: type[T] | UnionType, path: Path) -> T:
    """Return JSON as the given type. Numbers in quotes count as numbers."""
    try:
        return msgspec.json.decode(text, type=shape, strict=False)
    except RecursionError as error:
        raise InputError(f"{path}: nests deeper than the limit for JSON.") from error
    except msgspec.DecodeError as error:
        where = str(path)
        if byte := re.search(r"\(byte (\d+)\)", str(error)):
            before = text.encode()[: int(byte[1]) + 12]
            line = before[: int(byte[1])].count(b"\n") + 1
            where += f", line {line}, near {before[-32:].decode(errors='ignore')!r}"
        raise InputError(f"{where}: {error}. Correct it, or export the labels again.") from error


def read_yaml(path: Path) -> Any:
    """Return YAML as lists, dicts and text alone: no tag runs, and ``no`` stays a word."""
    text = read_text(path, limits.MAX_YAML_BYTES)
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            _check_depth(depth, path)
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: is not valid YAML: {' '.join(str(error).split())}") from error


def read_xml(path: Path) -> Element:
    """Return the root of an XML file, with tags in lower case and without namespaces."""
    limits.check_size(path, limits.MAX_LABEL_BYTES)
    depth = 0
    try:
        with path.open("rb") as file:
            for event, element in ElementTree.iterparse(file, ("start", "end")):
                depth += 1 if event == "start" else -1
                _check_depth(depth, path)
                element.tag = element.tag.rpartition("}")[2].lower()
    except InputError:
        raise
    except DefusedXmlException as error:
        raise InputError(
            f"{path}: declares XML entities, which are not expanded. Remove its DOCTYPE."
        ) from error
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(
            f"{path}: is not valid XML ({error}). Correct it, and save it as UTF-8."
        ) from error
    return element


def _check_depth(depth: int, path: Path) -> None:
    if depth > limits.MAX_DEPTH:
        raise InputError(f"{path}: nests deeper than the limit of {limits.MAX_DEPTH} levels.")
