"""Drafts a patterns file from a table and its example texts, as an editor would.

1. `reading` gives the `table`.
2. `candidates` and `mentions` find the values in each example.
3. `tokenizing` cuts it into `tokens`, and `tagging` gives each its role.
4. `proof` decides for which rows each word is true, from the `evidence` and with the conditions of
   `rules`. `agreement` decides for which it has the right form.
5. `editing` cuts sentences into clauses and strikes what is unproven. `mining` makes lines of
   those, with other `subjects` and for either side of `matches`. `plain` supplies the rest.
6. `draft` keeps the few lines that the table needs, has `combining` join short ones, and writes
   the file.
"""
