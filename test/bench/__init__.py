"""The measures of scripts/bench. Each takes `quick`, and yields rows of its table."""
