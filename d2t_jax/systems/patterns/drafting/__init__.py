"""Drafts a patterns file from a table and its example texts.

`table` reads them, `mentions` finds the slots in a text, and `mining` makes lines of its sentences.
`proof` tests each line on the examples, with the conditions that `rules` finds. `draft` keeps the
few lines that the table needs, and writes the file.
"""
