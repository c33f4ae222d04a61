#!/usr/bin/python3
"""primes.py LIMIT: counts the primes below LIMIT, saving its place when it gets USR1."""

import json
import math
import os
import signal
import sys
from pathlib import Path

SEGMENT = 1 << 23


def odd_primes_up_to(limit: int) -> list[int]:
    return [n for n in range(3, limit + 1, 2)
            if all(n % d for d in range(3, math.isqrt(n) + 1, 2))]


def count_odd_primes(low: int, high: int, factors: list[int]) -> int:
    """From low, which is even, to just below high. Byte i of the sieve stands for low + 2i + 1."""
    sieve = bytearray([1]) * ((high - low) // 2)
    for p in factors:
        if p * p >= high:
            break
        first = (max(p, (low + p - 1) // p | 1) * p - low) // 2
        sieve[first::p] = bytes(len(range(first, len(sieve), p)))
    return sieve.count(1)


def main() -> None:
    # A blocked signal waits until the loop is ready to look for it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    limit = int(sys.argv[1])
    if limit < 3:
        sys.exit("primes.py: LIMIT must be 3 or more")
    # The sieve takes 1 for a prime and leaves out 2, which evens out.
    position, count = 0, 0
    if resume := os.environ.get("CLUSTRIX_RESUME"):
        position, count = json.loads(Path(resume).read_text())
        print(f"resuming at {position:,} from {Path(resume).name}", flush=True)
    factors = odd_primes_up_to(math.isqrt(limit))
    while position < limit:
        if signal.SIGUSR1 in signal.sigpending():
            Path(os.environ["CLUSTRIX_CHECKPOINT"]).write_text(json.dumps([position, count]))
            print(f"warned at {position:,} with {count:,} primes so far; saved")
            return
        count += count_odd_primes(position, min(position + SEGMENT, limit), factors)
        position += SEGMENT
    print(f"there are {count:,} primes below {limit:,}")
    if "CLUSTRIX_RESULT" in os.environ:
        Path(os.environ["CLUSTRIX_RESULT"]).write_text(f"{count}\n")


if __name__ == "__main__":
    main()
