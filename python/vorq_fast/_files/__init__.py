"""Files: JSON Lines as people save them, and outputs that are written whole or not at all."""
