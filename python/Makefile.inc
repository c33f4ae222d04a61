# The package is installed with pip, not by make.
EXTRA_DIST += python/pyproject.toml python/clustrix_slurm python/tests
