"""Reads a picture's or a clip's size from its header: a frame's pixels, and whole seconds."""

import struct
from collections.abc import Callable, Iterator
from typing import TypeAlias

Extent: TypeAlias = tuple[int, int]

_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_HOLDERS = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"mvex")
_UNKNOWN_LENGTHS = (2**32 - 1, 2**64 - 1)
# By the box's version: where its fields are, and the bytes that its body has at least.
_LAYOUTS = {
    b"mvhd": (">12xII80x", ">20xIQ80x"),
    b"mdhd": (">12xII4x", ">20xIQ4x"),
    b"mehd": (">4xI", ">4xQ"),
    b"tkhd": (">76xH2xH2x", ">88xH2xH2x"),
}


def _need(holds: bool) -> None:
    if not holds:
        raise ValueError("the header is malformed")


def _png(file: bytes) -> Extent:
    _need(file.startswith(b"\x89PNG") and file[12:16] == b"IHDR")
    width, height = struct.unpack_from(">II", file, 16)
    return width * height, 1


def _webp(file: bytes) -> Extent:
    _need(file.startswith(b"RIFF") and file[8:12] == b"WEBP")
    if file[15:16] == b"L":
        [bits] = struct.unpack_from("<I", file, 21)
        return (bits % 2**14 + 1) * ((bits >> 14) % 2**14 + 1), 1
    if file[15:16] == b"X":
        sides = struct.unpack_from("3s3s", file, 24)
        width, height = (int.from_bytes(side, "little") + 1 for side in sides)
    else:
        _need(file[15:16] == b" ")
        width, height = struct.unpack_from("<HH", file, 26)
    return width * height, 1


def _jpeg(file: bytes) -> Extent:
    _need(file.startswith(b"\xff\xd8"))
    at = 2
    while True:
        escape, marker = struct.unpack_from("BB", file, at)
        _need(escape == 0xFF and marker not in (0x00, 0xD9, 0xDA))
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", file, at + 5)
            return width * height, 1
        if marker == 0xFF:
            at += 1
        elif marker == 0x01 or 0xD0 <= marker <= 0xD8:
            at += 2
        else:
            [length] = struct.unpack_from(">H", file, at + 2)
            _need(length >= 2)
            at += 2 + length


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= 8:
        (size, kind), start = struct.unpack_from(">I4s", data), 8
        if size == 1:
            [size], start = struct.unpack_from(">Q", data, 8), 16
        elif size == 0:
            size = len(data)
        _need(start <= size <= len(data))
        yield kind, data[start:size]
        data = data[size:]


def _all_boxes(data: memoryview, depth: int = 0) -> Iterator[tuple[bytes, memoryview]]:
    for kind, body in _boxes(data):
        yield kind, body
        if kind in _HOLDERS:
            _need(depth < 8)
            yield from _all_boxes(body, depth + 1)


def _mp4(file: bytes) -> Extent:
    """The largest frame and the longest clock that any box states."""
    _need(file[4:8] in (b"ftyp", b"moov"))
    stated: dict[bytes, list[tuple[int, ...]]] = {kind: [] for kind in _LAYOUTS}
    video, fragmented = True, False
    for kind, body in _all_boxes(memoryview(file)):
        if kind in _LAYOUTS:
            stated[kind].append(struct.unpack_from(_LAYOUTS[kind][body[0]], body))
        elif kind == b"trak":
            video = True
        elif kind == b"moof":
            fragmented = True
        elif kind == b"hdlr" and struct.unpack_from("4x4s", body) != (b"dhlr",):
            video = struct.unpack_from("8x4s", body) == (b"vide",)
        elif kind == b"stsd" and video:
            _need(len(body) >= 8)
            stated[b"tkhd"] += [struct.unpack_from(">24xHH50x", one) for _, one in _boxes(body[8:])]
    clocks = stated[b"mvhd"] + stated[b"mdhd"]
    if stated[b"mehd"] and stated[b"mvhd"] and (timescale := stated[b"mvhd"][-1][0]):
        clocks.append((timescale, *max(stated[b"mehd"])))
    else:
        _need(not fragmented)
    known = [(scale, ticks) for scale, ticks in clocks if scale and ticks not in _UNKNOWN_LENGTHS]
    millis = max(((2000 * ticks + scale) // (2 * scale) for scale, ticks in known), default=0)
    _need(millis > 0)
    pixels = max((width * height for width, height in stated[b"tkhd"]), default=0)
    # An encoder writes a frame or two past the second that it was asked for.
    return pixels, max(1, -(-(millis - 100) // 1000))


READERS: dict[str, dict[str, Callable[[bytes], Extent]]] = {
    "still": {"image/png": _png, "image/jpeg": _jpeg, "image/webp": _webp},
    "clip": {"video/mp4": _mp4},
}


def measure(reader: Callable[[bytes], Extent], file: bytes) -> Extent | None:
    """`None` for a file with no such header, or with a frame of no pixels."""
    try:
        extent = reader(file)
    except (ValueError, IndexError, struct.error):
        return None
    return extent if extent[0] else None
