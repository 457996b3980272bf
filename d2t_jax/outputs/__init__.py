"""The files that commands write: rows with texts, their ledger, updating and resuming."""
