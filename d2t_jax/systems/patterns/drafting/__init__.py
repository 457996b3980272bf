"""Drafts a patterns file from a table and its example texts.

`table` reads them, `examples` turns the texts into lines, `deriving` makes more lines from
those, `doubts` finds the lines that may not hold for other rows, `selection` keeps the few that the
table needs, and `draft` runs these steps and writes the file.
"""
