"""Seeded job scripts, run with and without warnings. scripts/equivalence runs it in full."""
