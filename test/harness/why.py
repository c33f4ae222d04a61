"""Asking `clustrix why`, and checking what every answer has to hold."""

import json
import subprocess
from typing import Any

from .user import User

SOURCES = {"record", "slurm", "log", "files", "probe"}


class Answer:
    def __init__(self, text: str) -> None:
        self.json: dict[str, Any] = json.loads(text)
        self.cause: str = self.json["cause"]
        self.summary: str = self.json["summary"]
        self.next: list[str] = self.json["next"]
        self.advice = "\n".join(self.json["advice"])
        self.place = self.json.get("node"), self.json.get("rank")
        assert self.summary.isprintable() and self.summary.endswith("."), self
        assert {entry["source"] for entry in self.json["evidence"]} <= SOURCES, self
        syntax = subprocess.run(["bash", "-n"], input="\n".join(self.next), text=True)
        assert syntax.returncode == 0, self

    def __repr__(self) -> str:
        return json.dumps(self.json, indent=1)

    def evidence(self, source: str = "") -> str:
        """The texts from one source, or from all."""
        return "\n".join(entry["text"] for entry in self.json["evidence"]
                         if source in ("", entry["source"]))


def why(user: User, *arguments: object, cause: str = "", **run_options: Any) -> Answer:
    """Fails unless the cause is the one given, if one is."""
    __tracebackhide__ = True
    answer = Answer(user.clustrix("why", "--json", *arguments, **run_options).stdout)
    assert cause in ("", answer.cause), answer
    return answer
