"""The fixtures, and how pytest runs and counts the tests. setup.cfg loads this."""

import glob
import os
import uuid
from contextlib import ExitStack
from typing import Any, Callable, Generator, Iterator

import pytest
from xdist.scheduler import LoadScheduling

from . import evidence
from .cluster import Cluster, slurm_release, up_options
from .stage import STAGE, exclusively
from .user import User
from .waiting import PATIENCE

# Workers inherit this from the first process, so that no cluster outlives the run.
os.environ.setdefault("CLUSTRIX_TEST_OWNER", str(os.getpid()))

CLUSTERS = pytest.StashKey[list[Cluster]]()
# Their tests wait for a minute or more, during which the other workers would be idle at the end.
SLOW_FILES = ("test_python_", "test_warning_flags", "test_why_endings", "test_writers")
NEEDS = {"needs_root": "namespaces", "needs_cgroups": "cgroups", "oom": "cgroups"}


def _attach(request: pytest.FixtureRequest, name: str) -> Cluster:
    return Cluster(STAGE / "clusters" / name, request.node.name)


def _begin(request: pytest.FixtureRequest, cluster: Cluster, ending: ExitStack) -> None:
    for marker, feature in NEEDS.items():
        if request.node.get_closest_marker(marker):
            cluster.require(feature)
    request.node.stash.setdefault(CLUSTERS, []).append(cluster)
    ending.callback(cluster.unmount_disks)
    ending.callback(cluster.check_no_node_drained)


def _end_processes(cluster: Cluster) -> None:
    for user in cluster.users:
        user.end_processes()


def _share(request: pytest.FixtureRequest, name: str, **settings: Any) -> Iterator[Cluster]:
    cluster = _attach(request, name)
    with exclusively(cluster.dir):
        if not cluster.dir.exists():
            # No node of a shared cluster fails, however long a busy machine keeps it waiting.
            # Each squeue gets all jobs that Slurm remembers, so it forgets those of finished tests.
            conf = ["SlurmdTimeout=600", "MessageTimeout=30", f"MinJobAge={300 * PATIENCE}"]
            cluster.control("up", *up_options(conf=conf, **settings))
    with ExitStack() as ending:
        _begin(request, cluster, ending)
        ending.callback(cluster.cancel_own_jobs)
        ending.callback(_end_processes, cluster)
        yield cluster


@pytest.fixture
def cluster(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    """The cluster that most tests share."""
    yield from _share(request, "shared")


@pytest.fixture
def linuxproc_cluster(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    yield from _share(request, "linuxproc", proctrack="linuxproc")


@pytest.fixture
def accounting_cluster(request: pytest.FixtureRequest) -> Iterator[Cluster]:
    yield from _share(request, "accounting", accounting=True)


@pytest.fixture
def private_cluster(request: pytest.FixtureRequest) -> Iterator[Callable[..., Cluster]]:
    """Boots a cluster for this test alone. Takes the arguments of up_options."""
    def boot(**settings: Any) -> Cluster:
        cluster = _attach(request, uuid.uuid4().hex[:8])
        cluster.control("up", *up_options(**settings))
        ending.callback(cluster.control, "down")
        _begin(request, cluster, ending)
        ending.callback(_end_processes, cluster)
        return cluster

    with ExitStack() as ending:
        yield boot


@pytest.fixture
def user(cluster: Cluster) -> User:
    """alice, on the shared cluster."""
    return cluster.user()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--thin", type=int, default=1, metavar="N",
                     help="run every Nth test, and those marked main_path")


def _exists_here(item: pytest.Item) -> bool:
    """A test of a feature that this Slurm or kernel lacks is left out, and not skipped."""
    since = item.get_closest_marker("slurm")
    if since and not since.args <= slurm_release() <= since.kwargs.get("until", slurm_release()):
        return False
    if item.get_closest_marker("pmix") and not glob.glob("/usr/lib/*/slurm-wlm/mpi_pmix*.so"):
        return False
    has_v2 = os.path.exists("/sys/fs/cgroup/cgroup.controllers")
    return has_v2 or not item.get_closest_marker("cgroup_v2")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    items[:] = filter(_exists_here, items)
    kept = {*items[::config.getoption("thin")],
            *(item for item in items if item.get_closest_marker("main_path"))}
    items[:] = sorted((item for item in items if item in kept),
                      key=lambda item: not item.path.name.startswith(SLOW_FILES))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if report.when != "call" or not report.failed:
        return
    for cluster in item.stash.get(CLUSTERS, []):
        try:
            for title, text in evidence.gather(cluster):
                if text:
                    report.sections.append((title, text))
        except (AssertionError, OSError, RuntimeError, ValueError) as trouble:
            report.sections.append(("no more evidence", repr(trouble)))


class OneAtATime(LoadScheduling):  # type: ignore[misc]
    """Deals no batches, in which slow tests would queue up while other workers are idle."""

    def _send_tests(self, node: Any, num: int) -> None:
        # A worker starts a test only once it knows the next.
        room = 2 - len(self.node2pending[node])
        if room > 0:
            super()._send_tests(node, min(num, room))


def pytest_xdist_make_scheduler(config: pytest.Config, log: Any) -> OneAtATime:
    return OneAtATime(config, log)


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    """Leaves the counts for scripts/test. A test whose teardown fails has not passed."""
    def tests(*outcomes: str) -> set[str]:
        return {report.nodeid for outcome in outcomes
                for report in terminalreporter.stats.get(outcome, [])}

    if not config.option.collectonly and not hasattr(config, "workerinput"):
        failed = tests("failed", "error", "xpassed")
        counts = len(tests("passed") - failed), len(failed), len(tests("skipped", "xfailed"))
        (STAGE / "pytest.counts").write_text("%d %d %d\n" % counts)
