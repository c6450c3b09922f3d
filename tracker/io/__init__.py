"""Files: paths, atomic writes, images, text tables and SQLite databases."""
