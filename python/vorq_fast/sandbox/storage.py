"""Named bytes, kept in a temporary file so that large runs fit in memory."""

import base64
import hashlib
import tempfile


class Storage:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._places: dict[str, tuple[int, int]] = {}
        self._size = 0

    def put(self, data: bytes) -> str:
        """Names the bytes as IPFS names a raw block: by their SHA-256."""
        name = base64.b32encode(b"\x01\x55\x12\x20" + hashlib.sha256(data).digest())
        cid = "b" + name.decode().rstrip("=").lower()
        self._places[cid] = self._size, len(data)
        self._file.seek(self._size)
        self._size += self._file.write(data)
        return cid

    def get(self, cid: str) -> bytes | None:
        if cid not in self._places:
            return None
        start, size = self._places[cid]
        self._file.seek(start)
        return self._file.read(size)

    def close(self) -> None:
        self._file.close()
