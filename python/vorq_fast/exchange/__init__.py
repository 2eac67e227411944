"""The client of the exchange."""
