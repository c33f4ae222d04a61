"""A short run of scripts/chaos."""

from chaos.audit import figures, find_faults
from chaos.storm import CONF, DECK, Storm
from harness import wait_until


def test_every_answer_is_right_after_a_short_storm(private_cluster):
    storm = Storm(private_cluster(conf=CONF), seed=1, most_steps=150, say=print)
    storm.rage(2 * len(DECK))
    wait_until(storm.has_cleared, timeout=300, interval=2)
    faults = find_faults(storm)
    print(*figures(storm, faults), sep="\n")
    assert not faults, "\n".join(f"Among the {kind}: {evidence}" for kind, evidence in faults)
    assert all(storm.hits[kind] for kind in DECK)
