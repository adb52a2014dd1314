"""The format of R's saveRDS() and save(), as "Serialization Formats" in R Internals has it.

An object has no stated size, so reaching the counts takes a walk through everything before them.
That rules out the libraries: rdata 1.1 stops at raw vectors, and rds2py 0.10 at functions and
Latin-1 text. Nothing is evaluated.
"""

import codecs
import io
import re
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

START = re.compile(rb"(RD[XAB][23]\r?\n)?([XB](?=\n[\0\2\3]\0\0)|A(?=\r?\n[23]\r?\n))\r?\n")
NA_INTEGER = -(2**31)

SYMBOL, PAIRS, ENVIRONMENT, LOGICAL, INTEGER, DOUBLE, TEXT, LIST = 1, 2, 4, 10, 13, 14, 16, 19
AS_CHARACTER = -1
"""Numbers that R has yet to turn into text."""
_COMPLEX, _EXPRESSIONS, _BYTECODE, _POINTER, _WEAK, _RAW, _S4 = 15, 20, 21, 22, 23, 24, 25
_ALTREP, _REPEAT, _FIRST_OF_REPEATS, _REFERENCE = 238, 243, 244, 255
_LINKED = (PAIRS, 3, 5, 6, 17)  # also functions, promises, calls and ...
_LINKED_WITH_ATTRIBUTES = (239, 240)  # in bytecode
_PRIMITIVES = (7, 8)
_NAMED_ENVIRONMENTS = (247, 248, 249)
_CONSTANTS = (241, 242, 250, 251, 252, 253, 254)  # NULL, the global environment and the like
_HAS_ATTRIBUTES, _HAS_TAG, _IS_LATIN1 = 1 << 9, 1 << 10, 1 << 14
_ARRAYS = {LOGICAL: "i4", INTEGER: "i4", DOUBLE: "f8", _COMPLEX: "f8", _RAW: "u1"}


@dataclass(eq=False, repr=False, slots=True)
class RObject:
    kind: int = 0
    value: Any = ()
    """Numbers, texts (None for NA) or objects. Of pairs and environments, (name, object)."""
    attributes: dict[str, "RObject"] = field(default_factory=dict)

    __iter__ = None  # or Python would iterate by __getitem__, without end

    def __getitem__(self, name: str) -> "RObject":
        """An attribute or a slot, or NULL."""
        found = self.attributes.get(name, NULL)
        return NULL if found.kind == SYMBOL else found  # a symbol stands for NULL in a slot


NULL = RObject()
_Steps: TypeAlias = Generator["_Steps", RObject, RObject]
"""Reads one object. It yields the steps of each part, and is sent that part."""


def unserialize(data: bytes) -> dict[str, RObject]:
    """The objects of a workspace by name, or the nameless one of an .rds file.

    >>> unserialize(b"A 2 0 0 13 2 5 7 ".replace(b" ", b"\\n"))[""].value.tolist()
    [5, 7]
    """
    if not (start := START.match(data)):
        raise ValueError("not an R file")
    stream = _Stream(data, start)
    stack = [stream.item()]  # R's objects nest deeper than Python's calls may
    part: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(part))
            part = None
        except StopIteration as finished:
            stack.pop()
            part = finished.value
    return dict(part.value) if start[1] else {"": part}


class _Stream:
    def __init__(self, data: bytes, start: re.Match[bytes]) -> None:
        self.data, self.file = data, io.BytesIO(data)
        self.file.seek(start.end())
        self.is_ascii, self.order = start[2] == b"A", "<" if start[2] == b"B" else ">"
        self.seen: list[RObject] = []
        version = self.array("i4", 3)[0]
        self.encoding = self.string(self.length()).decode() if version == 3 else "utf-8"

    def array(self, dtype: str, size: int) -> Any:
        if self.is_ascii:
            words = (self.file.readline().strip().decode() for _ in range(size))
            return np.fromiter((_number(word, dtype) for word in words), dtype)
        values = np.frombuffer(self.data, self.order + dtype, size, self.file.tell())
        self.file.seek(values.nbytes, io.SEEK_CUR)
        return values

    def integer(self) -> int:
        return int(self.array("i4", 1)[0])

    def length(self) -> int:
        if (size := self.integer()) < 0:  # which also marks vectors too long for any file here
            raise ValueError("negative length")
        return size

    def string(self, size: int) -> bytes:
        if self.is_ascii:
            line = self.file.readline().strip().replace(b"\\?", b"?")
            return codecs.decode(line, "unicode_escape").encode("latin-1")
        return bytes(self.array("u1", size))

    def text(self) -> str | None:
        flags, size = self.array("i4", 2).tolist()
        if size < 0:
            return None
        letters = self.string(size)
        for encoding in () if flags & _IS_LATIN1 else ("utf-8", self.encoding):
            with suppress(UnicodeDecodeError, LookupError):
                return letters.decode(encoding)
        return letters.decode("cp1252", "replace")

    def item(self, flags: int | None = None) -> _Steps:
        flags = self.integer() if flags is None else flags
        found = RObject(kind := flags & 255)
        if kind in _CONSTANTS:
            return NULL
        if kind == _REFERENCE:
            return self.seen[(flags >> 8 or self.integer()) - 1]
        if kind in _LINKED:
            return (yield self.pairs(flags))
        if kind in (SYMBOL, ENVIRONMENT, _POINTER, _WEAK, *_NAMED_ENVIRONMENTS):
            self.seen.append(found)
        if kind in _ARRAYS:
            found.value = self.array(_ARRAYS[kind], self.length() * (1 + (kind == _COMPLEX)))
        elif kind == SYMBOL:
            found.value = self.text()
        elif kind == TEXT or kind in _NAMED_ENVIRONMENTS:
            self.array("i4", int(kind != TEXT))
            found.value = [self.text() for _ in range(self.length())]
        elif kind in (LIST, _EXPRESSIONS, _POINTER):
            found.value = []
            for _ in range(2 if kind == _POINTER else self.length()):
                found.value.append((yield self.item()))
        elif kind == ENVIRONMENT:
            self.integer()  # whether it is locked
            yield self.item()  # its parent
            frames = [(yield self.item()), *(yield self.item()).value]
            found.value = [pair for frame in frames for pair in frame.value]
        elif kind == _ALTREP:
            found = _expanded((yield self.item()), (yield self.item()))
        elif kind in _PRIMITIVES:
            self.string(self.length())
        elif kind == _BYTECODE:
            self.integer()  # how many calls repeat
            yield self.bytecode(kind)
        elif kind not in (_S4, _WEAK):
            raise ValueError(f"unknown type {kind}")
        if flags & _HAS_ATTRIBUTES or kind in (ENVIRONMENT, _ALTREP):
            found.attributes = dict((yield self.item()).value)
        return found

    def pairs(self, flags: int) -> _Steps:
        """A linked list, as names and objects. One that does not end in NULL keeps its end."""
        pairs = []
        while flags & 255 in _LINKED:
            if flags & _HAS_ATTRIBUTES:
                yield self.item()
            tag = (yield self.item()) if flags & _HAS_TAG else NULL
            pairs.append((tag.value if tag.kind == SYMBOL else "", (yield self.item())))
            flags = self.integer()
        end = yield self.item(flags)
        return RObject(PAIRS, pairs if end is NULL else [*pairs, ("", end)])

    def bytecode(self, kind: int) -> _Steps:
        """Pass over a part of a compiled function."""
        if kind == _FIRST_OF_REPEATS:
            kind = self.array("i4", 2)[1]
        if kind == _REPEAT:
            self.integer()
            return NULL
        if kind in _LINKED_WITH_ATTRIBUTES:
            yield self.item()
        yield self.item()  # its code, its tag, or all of a plain constant
        is_linked = kind in (PAIRS, 6, *_LINKED_WITH_ATTRIBUTES)
        for _ in range(self.length() if kind == _BYTECODE else 2 * is_linked):
            yield self.bytecode(self.integer())
        return NULL


def _number(word: str, dtype: str) -> float:
    if word == "NA":
        return np.nan if dtype == "f8" else NA_INTEGER
    if dtype == "f8":
        return float.fromhex(word) if "x" in word else float(word)
    return int(word, 16 if dtype == "u1" else 10)


def _expanded(about: RObject, state: RObject) -> RObject:
    """A vector that R keeps in another form (ALTREP). Those of packages stay unknown."""
    name = about.value[0][1].value
    if name in ("compact_intseq", "compact_realseq"):
        size, first, step = map(int, state.value)
        return RObject(DOUBLE, range(first, first + size * step, step))
    if name == "deferred_string":
        return RObject(AS_CHARACTER, state.value[0][1].value)
    if name.startswith("wrap_"):
        inner = state.value[0][1] if state.kind == PAIRS else state.value[0]
        return RObject(inner.kind, inner.value)
    return RObject(_ALTREP)
