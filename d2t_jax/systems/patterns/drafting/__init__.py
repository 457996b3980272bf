"""Drafts a patterns file from a table and its example texts, as an editor would.

`table` reads them. `mentions` finds the values in a text, and `tagging` gives each of its `tokens`
a role. `proof` decides for which rows each word is true, with the conditions of `rules`, and
`agreement` for which it has the right form. `editing` cuts sentences into clauses and strikes what
is unproven, `mining` makes lines of those, and `plain` supplies the rest. `draft` keeps the few
lines that the table needs, and writes the file.
"""
