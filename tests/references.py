"""Tiny pictures and clips for media requests: real headers, with nothing to decode behind them."""

import base64
import struct


def png(width, height):
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sIIBB7x", 13, b"IHDR", width, height, 8, 2)


def segment(marker, body):
    return struct.pack(">BBH", 0xFF, marker, 2 + len(body)) + body


def jpeg_frame(width, height):
    return segment(0xC0, struct.pack(">BHHB3x", 8, height, width, 1))


def jpeg(width, height):
    return b"\xff\xd8" + segment(0xE0, b"JFIF\0") + jpeg_frame(width, height)


def webp(width, height):
    sides = (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little")
    return struct.pack("<4sI4s4sI4x", b"RIFF", 22, b"WEBP", b"VP8X", 10) + sides


def box(kind, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind) + body


def track(shown, coded, millis, handler=b"vide"):
    entry = box(b"avc1", struct.pack(">24xHH50x", *coded))
    media = (
        box(b"mdhd", struct.pack(">B19xIQ4x", 1, 90_000, 90 * millis)),
        box(b"hdlr", struct.pack(">8x4s13x", handler)),
        box(b"minf", box(b"stbl", box(b"stsd", struct.pack(">4xI", 1), entry))),
    )
    return box(b"trak", box(b"tkhd", struct.pack(">76xH2xH2x", *shown)), box(b"mdia", *media))


def movie(millis, *inside):
    header = box(b"mvhd", struct.pack(">12xII80x", 1000, millis))
    return box(b"ftyp", b"isom\0\0\0\0") + box(b"moov", header, *inside)


def mp4(width, height, seconds):
    millis = round(1000 * seconds)
    return movie(millis, track((width, height), (width, height), millis))


def stating(file, media_type, width, height, seconds=None):
    """A reference that holds `file`, and states this size whatever its own."""
    stated = {"media_type": media_type, "width": width, "height": height}
    timed = {} if seconds is None else {"duration_secs": seconds}
    return {"b64": base64.b64encode(file).decode(), **stated, **timed}


def asset(width, height, seconds=None):
    """An honest still, or with `seconds` an honest clip."""
    if seconds is None:
        return stating(png(width, height), "image/png", width, height)
    return stating(mp4(width, height, seconds), "video/mp4", width, height, seconds)
