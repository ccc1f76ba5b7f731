"""The folder that holds all data. docs/cache.md describes its files.

Values go in as batches (batch.py) through a market's `Store` (store.py). It keeps each source apart, notes
since when each value has been known (versions.py), and numbers each import and fetch (history.py). They come
out through prepared.py, which hands their tables to `data`, where the sources are merged.
"""
