"""Random interruptions of jobs whose right answer is known. scripts/chaos runs it in full."""
