"""status and verify of many ended tasks.

To run 10,000 tasks takes a small machine a quarter of an hour. So one task runs, and its record is
copied for each task of a held map, with that task's ids, and signed with the site's key.
"""

import base64
import ctypes
import hashlib
import json
import os
import re
import time
from pathlib import Path
from typing import Any, Iterator

from harness import PREFIX
from harness.user import User

from .tools import Row, boot, usage_of

SODIUM = ctypes.CDLL("libsodium.so")


class Signer:
    def __init__(self) -> None:
        key = base64.b64decode((PREFIX / "etc/clustrix/site.key").read_text().splitlines()[1])
        self.id, self.secret = key[54:62], key[62:126]
        SODIUM.sodium_init()

    def sign(self, message: bytes) -> bytes:
        signature = ctypes.create_string_buffer(64)
        SODIUM.crypto_sign_detached(signature, None, message, ctypes.c_uint64(len(message)),
                                    self.secret)
        return signature.raw

    def minisig(self, record: bytes, comment: bytes) -> bytes:
        signature = self.sign(hashlib.blake2b(record).digest())
        return b"untrusted comment: bench\n%s\ntrusted comment: %s\n%s\n" % (
            base64.b64encode(b"ED" + self.id + signature), comment,
            base64.b64encode(self.sign(signature + comment)))

    def seconds_to_verify(self, count: int) -> float:
        """CPU time of bare verifications, less that of as many calls through ctypes."""
        arguments = self.sign(bytes(64)), bytes(64), ctypes.c_uint64(64), self.secret[32:]

        def cost(function: Any) -> float:
            start = time.process_time()
            for _ in range(count):
                function(*arguments)
            return time.process_time() - start

        assert SODIUM.crypto_sign_verify_detached(*arguments) == 0
        return (min(cost(SODIUM.crypto_sign_verify_detached) for _ in range(5))
                - cost(SODIUM.sodium_library_version_major))


def submit_map(user: User, tasks: int, *options: str) -> Any:
    inputs = "".join(f"{n}\n" for n in range(tasks))
    done = user.clustrix("map", "-", "--json", *options, "--wrap=true", input=inputs)
    return json.loads(done.stdout)


def ended_map(user: User, tasks: int, model: Path, signer: Signer) -> str:
    held = submit_map(user, tasks, "--hold")
    user.run("scancel", held["id"])
    record = json.loads((model / "result.json").read_text())
    comment = (model / "result.json.minisig").read_text().splitlines()[2].partition(": ")[2]
    for task in range(tasks):
        ids = dict(job=1000000 + task, array_id=int(held["id"]), array_task=task)
        for name, value in ids.items():
            comment = re.sub(rf" {name}=\d+", f" {name}={value}", comment)
        record["job"].update(id=ids.pop("job"), task=task, token=held["token"], **ids)
        text = json.dumps(record, indent="\t").encode()
        directory = Path(held["directory"], str(task))
        (directory / "attempts/0").mkdir(parents=True)
        for suffix, content in ("", text), (".minisig", signer.minisig(text, comment.encode())):
            path = directory / f"attempts/0/record.json{suffix}"
            path.write_bytes(content)
            os.link(path, directory / f"result.json{suffix}")
    return str(held["token"])


def status_and_verify(quick: bool) -> Iterator[Row]:
    many = 2000 if quick else 10000
    signer = Signer()
    with boot() as user:
        real = submit_map(user, 1)
        user.clustrix("wait", real["token"])
        small, large = (ended_map(user, tasks, Path(real["directory"], "0"), signer)
                        for tasks in (many // 10, many))
        user.clustrix("verify", large)
        bare = signer.seconds_to_verify(many)
        for command in "status", "verify":
            few, used = (usage_of(user, "clustrix", command, token) for token in (small, large))
            yield Row(f"`{command}` of {many:,} ended tasks",
                      f"{used.cpu:.2f} s of CPU ({used.cpu / bare:.2f}×), "
                      f"{used.wall:.2f} s in all, {used.megabytes:.0f} MB; "
                      f"{used.cpu / few.cpu:.1f}× the CPU of {many // 10:,}",
                      f"{bare:.2f} s for {many:,} Ed25519 verifications",
                      "≤ 3×, linear, < 100 MB",
                      used.cpu <= 3 * bare and used.cpu <= 11 * few.cpu and used.megabytes < 100)
