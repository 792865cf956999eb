"""Reads users' data from arrays, tables, images and sounds. The server and the boards share it.

`source.read_source` is the way in. pandas, Pillow and soundfile are imported only for the data that needs them.
"""
