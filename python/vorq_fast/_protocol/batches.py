"""Files and batches."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal, NamedTuple

from .. import _runtime as runtime
from ..errors import Code, Error
from .catalog import WINDOWS
from .era import MAX_CLOCK_SKEW
from .session import MAX_FILE, Guard, Session, pause
from .wire import WireError, in_doubt, name, objects, reading, whole

_MOST_PAGES = 100


class Upload(NamedTuple):
    """A file on the coordinator. It is deleted after 300 s unless a job or a batch names it."""

    id: str
    cid: str
    raw: dict[str, Any]


class BatchCalls:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def upload(self, purpose: Literal["input", "batch"], content: bytes) -> Upload:
        mark = runtime.random_bytes(16).hex()
        part = f"--{mark}\r\nContent-Disposition: form-data; name="
        head = f'{part}"purpose"\r\n\r\n{purpose}\r\n{part}"file"; filename="{purpose}"\r\n'
        head += "Content-Type: application/octet-stream\r\n\r\n"
        pieces = [head.encode(), content, f"\r\n--{mark}--\r\n".encode()]
        form = await runtime.to_thread(b"".join, pieces)
        kind = f"multipart/form-data; boundary={mark}"
        reply = await self._session.call("POST", "/v1/files", form, auth=True, content_type=kind)
        with reading("file"):
            return Upload(name(reply.data["id"]), name(reply.data["vorq"]["cid"]), reply.data)

    async def content(self, file_id: str) -> bytes:
        path = f"/v1/files/{_part(file_id)}/content"
        return (await self._session.call("GET", path, auth=True, limit=MAX_FILE, parse=False)).body

    async def create(
        self,
        file_id: str,
        endpoint: str,
        window: int,
        metadata: dict[str, str] | None = None,
        before_resending: Callable[[], Awaitable[None]] | None = None,
        guard: Guard | None = None,
    ) -> dict[str, Any]:
        """Makes a batch of an upload. After a lost answer it looks for the batch, then resends.

        The first request may still arrive after that, and make a second batch of the same lines.
        """
        body: dict[str, Any] = {"input_file_id": file_id, "endpoint": endpoint}
        body["completion_window"] = WINDOWS[window]
        if metadata:
            body["metadata"] = metadata
        started, unsure, attempt = runtime.now(), False, 0
        try:
            while True:
                try:
                    reply = await self._session.call(
                        "POST", "/v1/batches", body, auth=True, repeat=False, guard=guard
                    )
                    unsure = True
                    return _batch(reply.data)
                except WireError as error:
                    if not (unsure := unsure or error.unsure):
                        raise
                    await pause(attempt)
                    if found := await self.find(file_id, started):
                        return found[-1]
                    if attempt == self._session.retries or not error.unsure:
                        raise
                if before_resending:
                    await before_resending()
                attempt += 1
        except WireError as error:
            if unsure:
                raise in_doubt(error, f"a batch of the file {file_id} may exist") from None
            raise

    async def find(self, file_id: str, since: float = 0) -> list[dict[str, Any]]:
        """The batches of an upload, newest first. None was made before the time `since`."""
        found, after = [], ""
        for _ in range(_MOST_PAGES):
            page = (
                await self._session.call("GET", f"/v1/batches?limit=100{after}", auth=True)
            ).data
            with reading("list of batches"):
                rows = objects(page["data"])
                found += [_batch(row) for row in rows if row["input_file_id"] == file_id]
                if (
                    not page["has_more"]
                    or whole(rows[-1]["created_at"], 53) < since - MAX_CLOCK_SKEW
                ):
                    break
                after = f"&after={name(page['last_id'])}"
        return found

    async def get(self, batch_id: str) -> dict[str, Any]:
        path = f"/v1/batches/{_part(batch_id)}"
        return _batch((await self._session.call("GET", path, auth=True)).data)

    async def cancel(self, batch_id: str) -> dict[str, Any]:
        """Stops the lines that are not yet held. The others must be cancelled one by one."""
        path = f"/v1/batches/{_part(batch_id)}/cancel"
        return _batch((await self._session.call("POST", path, auth=True)).data)

    @staticmethod
    def frozen(batch: dict[str, Any]) -> bool:
        """Whether the batch has all the files that it will get. Its status does not tell."""
        stamps = ("completed_at", "cancelled_at", "expired_at")
        return batch["status"] == "failed" or any(batch.get(each) is not None for each in stamps)


def _batch(body: Any) -> dict[str, Any]:
    with reading("batch"):
        name(body["id"]), name(body["status"])
        return objects([body])[0]


def _part(id: str) -> str:
    try:
        return name(id)
    except (ValueError, TypeError):
        raise Error(Code.INVALID_FIELD, "is not the id of a file or a batch", "id") from None
