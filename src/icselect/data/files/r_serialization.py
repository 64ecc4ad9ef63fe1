"""R's format for saved objects, as R Internals describes it under "Serialization Formats".

It is read here because a workspace must be walked to its end, past functions and fitted models, and the
rdata package stops at those. Nothing is evaluated. Vectors and lists are kept, and all else is passed over.
"""

from __future__ import annotations

import io
import re
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from icselect import limits

NA_INTEGER = -(2**31)


class SexpType(IntEnum):
    """R's own numbers for the types of object. Those from 238 up occur only in files."""

    SYMBOL = 1
    PAIRLIST = 2
    ENVIRONMENT = 4
    CALL = 6
    STRING = 9
    LOGICAL = 10
    INTEGER = 13
    DOUBLE = 14
    COMPLEX = 15
    CHARACTER = 16
    LIST = 19
    EXPRESSION = 20
    BYTECODE = 21
    POINTER = 22
    WEAK_REFERENCE = 23
    RAW = 24
    S4 = 25
    ALTREP = 238
    SHARED_CALL_USE = 243
    SHARED_CALL = 244
    REFERENCE = 255


_PAIRS = (2, 3, 5, 6, 17)  # pairlists, closures, promises, calls and `...`
_PRIMITIVES = (7, 8)
_CONSTANTS = (241, 242, 250, 251, 252, 253, 254)  # NULL, the global environment and their like
_NAMED_ENVIRONMENTS = (247, 248, 249)
_CALLS_WITH_ATTRIBUTES = (239, 240)
_HAS_ATTRIBUTES, _HAS_TAG = 1 << 9, 1 << 10
_LATIN_1, _UTF_8 = 1 << 14, 1 << 15


class EncodedText(NamedTuple):
    data: bytes
    encoding: str | None  # None for that of the session which wrote the file


@dataclass(eq=False)
class RObject:
    """`value` is an array for numbers, a list for a list, and (tag, object) pairs for a pairlist.

    A string is None where it is NA, and EncodedText unless it is ASCII.
    """

    type: int
    value: Any = None
    attributes: dict[Any, RObject] = field(default_factory=dict)


def unserialize(data: bytes) -> tuple[RObject, str | None]:
    """The object in an .rds file, or the pairlist of a workspace; and the writer's encoding, if stated."""
    stream = io.BytesIO(data)
    if re.match(rb"RD[ABX][23]\r?\n", data):
        stream.readline()
    form = stream.readline(3).strip()
    if form not in (b"X", b"B", b"A"):
        raise ValueError("it does not start as R's files do")
    reader = _AsciiReader(stream) if form == b"A" else _Reader(stream, ">" if form == b"X" else "<")
    version = reader.numbers("i4", 3)[0]
    encoding = reader.text(reader.integer()).decode("ascii") if version > 2 else None
    return reader.item(), encoding


class _Reader:
    def __init__(self, stream: io.BytesIO, byte_order: str = ">") -> None:
        self._stream, self._byte_order = stream, byte_order
        self._references: list[RObject] = []

    def text(self, size: int) -> bytes:
        found = self._stream.read(size)
        if len(found) != size:
            raise ValueError("it is damaged or cut short")
        return found

    def integer(self) -> int:
        return int.from_bytes(self.text(4), "big" if self._byte_order == ">" else "little", signed=True)

    def numbers(self, kind: str, count: int) -> NDArray[Any]:
        stored = np.dtype(self._byte_order + kind)
        return np.frombuffer(self.text(count * stored.itemsize), stored).astype(kind)

    def item(self, flags: int | None = None) -> RObject:
        flags = self.integer() if flags is None else flags
        kind = flags & 0xFF
        if kind == SexpType.REFERENCE:
            return self._references[(flags >> 8 or self.integer()) - 1]
        if kind in _CONSTANTS:
            return RObject(kind)
        if kind in _PAIRS:
            return self._pairlist(flags)
        if kind == SexpType.ALTREP:
            return _expanded(self.item(), self.item(), self._attributes())
        found = RObject(kind)
        if kind in (SexpType.SYMBOL, SexpType.ENVIRONMENT, SexpType.POINTER, SexpType.WEAK_REFERENCE):
            self._references.append(found)
        elif kind in _NAMED_ENVIRONMENTS:
            self._references.append(found)
            kind, _ = SexpType.CHARACTER, self.integer()
        found.value = self._value(kind)
        if flags & _HAS_ATTRIBUTES:
            found.attributes = self._attributes()
        return found

    def _value(self, kind: int) -> Any:
        if kind in (SexpType.LOGICAL, SexpType.INTEGER):
            return self.numbers("i4", self.integer())
        if kind == SexpType.DOUBLE:
            return self.numbers("f8", self.integer())
        if kind == SexpType.CHARACTER:
            return [self._string(self.integer()) for _ in range(self.integer())]
        if kind in (SexpType.LIST, SexpType.EXPRESSION):
            return [self.item() for _ in range(self.integer())]
        if kind == SexpType.SYMBOL:
            return self._string(self.integer())
        self._pass_over(kind)
        return None

    def _pass_over(self, kind: int) -> None:
        if kind == SexpType.COMPLEX:
            self.numbers("f8", 2 * self.integer())
        elif kind == SexpType.RAW:
            self.numbers("u1", self.integer())
        elif kind in (*_PRIMITIVES, SexpType.STRING):
            self._bytes()
        elif kind == SexpType.POINTER:
            self._pass_over_items(2)
        elif kind == SexpType.ENVIRONMENT:
            self.integer()  # whether it is locked
            self._pass_over_items(4)
        elif kind == SexpType.BYTECODE:
            self.integer()  # how many calls it shares
            self._pass_over_bytecode()
        elif kind not in (SexpType.S4, SexpType.WEAK_REFERENCE):
            raise ValueError(f"it holds an object of the unknown type {kind}")

    def _pass_over_items(self, count: int) -> None:
        for _ in range(count):
            self.item()

    def _pass_over_bytecode(self) -> None:
        self.item()
        for _ in range(self.integer()):
            kind = self.integer()
            if kind == SexpType.BYTECODE:
                self._pass_over_bytecode()
            else:
                self._pass_over_constant(kind)

    def _pass_over_constant(self, kind: int) -> None:
        """Inside bytecode, calls have a form of their own, so that they can share their parts."""
        while kind in (SexpType.PAIRLIST, SexpType.CALL, SexpType.SHARED_CALL, *_CALLS_WITH_ATTRIBUTES):
            if kind == SexpType.SHARED_CALL:
                _, kind = self.integer(), self.integer()
            self._pass_over_items(2 if kind in _CALLS_WITH_ATTRIBUTES else 1)
            self._pass_over_constant(self.integer())
            kind = self.integer()
        if kind == SexpType.SHARED_CALL_USE:
            self.integer()
        else:
            self.item()

    def _bytes(self) -> bytes | None:
        size = self.integer()
        return None if size == -1 else self.text(size)

    def _string(self, flags: int) -> str | EncodedText | None:
        text = self._bytes()
        if text is None:
            return None
        if text.isascii():
            return text.decode("ascii")
        # R takes Latin-1 as Windows does.
        return EncodedText(text, "utf-8" if flags & _UTF_8 else "cp1252" if flags & _LATIN_1 else None)

    def _pairlist(self, flags: int) -> RObject:
        pairs = []
        while flags & 0xFF in _PAIRS:
            if flags & _HAS_ATTRIBUTES:
                self.item()
            tag = self.item().value if flags & _HAS_TAG else None
            pairs.append((tag, self.item()))
            flags = self.integer()
        self.item(flags)
        return RObject(SexpType.PAIRLIST, pairs)

    def _attributes(self) -> dict[Any, RObject]:
        return dict(self.item().value or ())


class _AsciiReader(_Reader):
    """What `ascii = TRUE` writes: one value to a line."""

    def text(self, size: int) -> bytes:
        return self._line().replace(rb"\?", b"?").decode("unicode_escape").encode("latin-1")

    def integer(self) -> int:
        line = self._line()
        return NA_INTEGER if line == b"NA" else int(line)

    def numbers(self, kind: str, count: int) -> NDArray[Any]:
        if kind == "i4":
            return np.array([self.integer() for _ in range(count)], dtype=kind)
        lines = (self._line().decode().replace("NA", "nan") for _ in range(count))
        return np.array(
            [float.fromhex(line) if "x" in line or kind == "u1" else float(line) for line in lines]
        )

    def _line(self) -> bytes:
        if not (line := self._stream.readline()):
            raise ValueError("it is cut short")
        return line.rstrip(b"\r\n")


def _expanded(about: RObject, state: RObject, attributes: dict[Any, RObject]) -> RObject:
    """A vector that R holds in a compact form, such as 1:1000, written out."""
    form = about.value[0][1].value
    if form in ("compact_intseq", "compact_realseq"):
        count, start, step = state.value
        limits.DESIGN_CELLS.check(int(count))
        return RObject(SexpType.DOUBLE, start + step * np.arange(count), attributes)
    if form == "deferred_string":
        numbers = state.value[0][1]
        texts = [f"{x:.15g}" if x == x and x != NA_INTEGER else None for x in numbers.value.tolist()]
        return RObject(SexpType.CHARACTER, texts, attributes)
    if form.startswith("wrap_"):
        inner = state.value[0] if state.type == SexpType.LIST else state.value[0][1]
        return RObject(inner.type, inner.value, attributes)
    return RObject(SexpType.ALTREP, None, attributes)
