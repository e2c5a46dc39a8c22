"""Reading users' tables and arrays.

``formats`` opens a file as a ``Source`` of ``Table`` objects, and ``features`` picks their columns.
"""
