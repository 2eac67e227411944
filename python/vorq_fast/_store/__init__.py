"""The database under the ledger, the job journal and the gateway: SQLite or PostgreSQL."""

from .connection import Connection, NotAlone, Raced, Row, Table
from .location import StoreLocation
from .store import Store

__all__ = ["Connection", "NotAlone", "Raced", "Row", "Store", "StoreLocation", "Table"]
