"""Routes a grid of settings and seeds, and keeps the best.

Everything is compiled here, so a worker only runs tools on files that it is sent. It needs neither
the source nor a shared disk, and what it makes goes into the cache that `build` uses.
"""
