"""Annotation formats, one module each. `registry.FORMATS` lists them.

The types in `annotations` and `objects` count frames and pixels from 0. Each reader and writer converts them.
"""
