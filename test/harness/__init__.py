"""What tests need to act as users of a real Slurm cluster. See docs/testing.md."""

from .cluster import Cluster
from .job import Job, warned_after
from .stage import LIBRARY, PLUGIN, PREFIX, SANITIZER, SOURCE, STAGE, program, spank_plugin
from .user import User
from .waiting import PATIENCE, wait_until

__all__ = [
    "Cluster", "Job", "LIBRARY", "PATIENCE", "PLUGIN", "PREFIX", "SANITIZER", "SOURCE", "STAGE",
    "User", "program", "spank_plugin", "wait_until", "warned_after",
]
