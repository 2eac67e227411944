"""The database under the ledger, the job journal and the gateway: SQLite or PostgreSQL."""

from .connection import Connection, NotAlone, Raced, Row, Table
from .place import Place
from .store import Store

__all__ = ["Connection", "NotAlone", "Place", "Raced", "Row", "Store", "Table"]
