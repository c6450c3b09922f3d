"""The identities in the gallery that `conftest.py` enrolls."""

# Among them are a space, a spreadsheet formula, HTML and Cyrillic. The index is that of `render_identity_image`.
IDENTITIES = ["Ada", "Bo Bo", "=cmd|x", "<img src=x onerror=document.title=1>", "Ёж", "f", "g", "h"]
PHOTOS_PER_IDENTITY = 3
UNKNOWN_IDENTITY_INDEX = 99
# A view that is not enrolled.
QUERY_VIEW_INDEX = 7
