"""OpenAI's API over the exchange, for tenants with budgets. It needs the `[gateway]` extra."""

from .app import Gateway
from .tenants import Tenant, Tenants

__all__ = ["Gateway", "Tenant", "Tenants"]
