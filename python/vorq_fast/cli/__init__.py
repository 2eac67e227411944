"""The `vorq-fast` command."""
