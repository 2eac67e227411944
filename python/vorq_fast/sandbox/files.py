"""The routes for uploads and for a batch's result files."""

from dataclasses import dataclass

from .. import _runtime as runtime
from .book import Book
from .catalogue import DAY
from .wire import Answer, Call, Json, Refusal

MAX_LINES = 50_000
_UNNAMED_SECONDS, _KEPT_SECONDS = 300, 30 * DAY
_SHORTEST_CONTAINER = 81


def split_lines(data: bytes) -> list[bytes]:
    return [line for line in data.split(b"\n") if line.strip()]


@dataclass
class File:
    owner: str
    shown: Json
    until: float  # On the book's clock.

    @property
    def cid(self) -> str:
        cid: str = self.shown["vorq"]["cid"]
        return cid


class Files:
    def __init__(self, book: Book) -> None:
        self._book = book
        self._files: dict[str, File] = {}

    async def upload(self, call: Call) -> Answer:
        form = call.body
        form.text("purpose")
        purpose = form.one_of("purpose", ("batch", "input", "result"), "invalid_purpose")
        if not isinstance(data := form.members.get("file"), bytes):
            raise Refusal(400, "a file part is required", "file")
        lines = len(split_lines(data)) if purpose == "batch" else 0
        if not (lines if purpose == "batch" else data):
            raise Refusal(400, "the file is empty", "file", "empty_file")
        if lines > MAX_LINES:
            raise Refusal(400, f"a batch has at most {MAX_LINES} lines", "file", "too_many_lines")
        if purpose == "input" and (data[0] != 1 or len(data) < _SHORTEST_CONTAINER):
            raise Refusal(400, "the file is no container", "file", "bad_container")
        return Answer(self.add(call.session, purpose, form.text("filename"), data, lines).shown)

    async def get(self, call: Call) -> Answer:
        return Answer(self._owned(call).shown)

    async def content(self, call: Call) -> Answer:
        return Answer(self.read(self._owned(call)))

    def add(self, owner: str, purpose: str, name: str, data: bytes, lines: int) -> File:
        now = int(runtime.now())
        shown: Json = {
            "id": "file-" + runtime.random_bytes(12).hex(),
            "object": "file",
            "bytes": len(data),
            "created_at": now,
            "expires_at": now + _UNNAMED_SECONDS,
            "filename": name,
            "purpose": purpose,
            "status": "processed" if purpose == "batch_output" else "uploaded",
            "vorq": {"cid": self._book.storage.put(data), "lines": lines},
        }
        file = self._files[shown["id"]] = File(owner, shown, self._book.now() + _UNNAMED_SECONDS)
        return file

    def find(self, file_id: str, owner: str) -> File | None:
        file = self._files.get(file_id)
        return file if file and file.owner == owner and self._book.now() <= file.until else None

    def keep(self, file: File) -> None:
        """For a file that a job or a batch names."""
        file.until = self._book.now() + _KEPT_SECONDS
        file.shown["expires_at"] = file.shown["created_at"] + _KEPT_SECONDS

    def read(self, file: File) -> bytes:
        return self._book.storage.get(file.cid) or b""

    def attach_container(self, cid: str, owner: str) -> bytes:
        for file_id, file in self._files.items():
            if file.cid == cid and file.shown["purpose"] == "input" and self.find(file_id, owner):
                self.keep(file)
                return self.read(file)
        raise Refusal(400, "names no upload of the owner", "container_cid", "unknown_container")

    def _owned(self, call: Call) -> File:
        file = self.find(call.path.text("id"), call.session)
        if file is None:
            raise Refusal(404, "no such file")
        return file
