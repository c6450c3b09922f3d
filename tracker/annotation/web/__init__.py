"""The annotation page (`static/`) and its server."""
