"""A sweep's journal, stored as SweepJournal objects."""
