"""Follows a page of the manual as a user would, and notes which of its steps were taken."""

import contextlib
import re
import subprocess
from collections.abc import Callable, Collection
from typing import Any

from support.docs import Block, Substitutions, find_block, substitute
from support.frazil import Frazil
from support.paths import BINARY
from support.postgres import programs
from support.process import Process

# A step that still names one of these would reach a server that is not the test's.
FOREIGN_ADDRESS = re.compile(r"localhost|:687[56]\b|\.(com|net)\b")


class Step:
    """A command, or a block that is not the shell's, with the test's addresses in it."""

    def __init__(self, page: "Page", original: str, substitutions: Substitutions) -> None:
        self._page, self._original = page, original
        self._text = substitute(original, substitutions)

    def take(self) -> str:
        assert not FOREIGN_ADDRESS.search(self._text), self._text
        self._page.taken.add(self._original)
        return self._text

    def run(self) -> str:
        """Gives its standard output."""
        return self._page.shell(self.take()).wait().stdout

    def start(self) -> Process:
        return self._page.shell(f"exec {self.take()}")

    def run_until(self, condition: Callable[[], object]) -> None:
        """For a command that goes on until it is stopped."""
        process = self.start()
        process.until(condition)
        process.stop()


class Page:
    """Each method takes some `words` that only one of the page's blocks has."""

    def __init__(self, name: str, frazil: Frazil, exempt: Collection[str]) -> None:
        self.name, self.frazil, self._exempt = name, frazil, exempt
        self.taken: set[str] = set()
        self._processes = contextlib.ExitStack()
        self._link = frazil.dir / "build/release/frazil"
        self._link.parent.mkdir(parents=True)
        self._link.symlink_to(BINARY)

    def close(self) -> None:
        self._processes.close()

    def shell(self, script: str, **popen: Any) -> Process:
        psql = [programs()] if "psql" in script else []
        path = ":".join(map(str, [self._link.parent, *psql, self.frazil.env["PATH"]]))
        command = ["bash", "-euo", "pipefail", "-c", script]
        env = self.frazil.env | {"PATH": path}
        process = Process(command, cwd=self.frazil.dir, env=env, **popen)
        return self._processes.enter_context(contextlib.closing(process))

    def steps(self, words: str, substitutions: Substitutions | None = None) -> list[Step]:
        block = find_block(self.name, words)
        unused = [old for old in substitutions or {} if old not in block.text]
        assert not unused, f"{self.name} no longer has {unused}"
        wanted = [step for step in block.steps if step not in self._exempt]
        assert wanted, f"the block with {words!r} is exempt, and yet a test asks for it"
        return [Step(self, step, substitutions or {}) for step in wanted]

    def left_out(self, block: Block) -> list[str]:
        return [step for step in block.steps if step not in {*self.taken, *self._exempt}]

    def text(self, words: str, substitutions: Substitutions | None = None) -> str:
        """For the test to hand to the program that it is meant for."""
        return "\n".join(step.take() for step in self.steps(words, substitutions))

    def sh(self, words: str, substitutions: Substitutions | None = None) -> str:
        return self.shell(self.text(words, substitutions)).wait().stdout

    def console(self, words: str, substitutions: Substitutions, status: int = 0) -> None:
        """The command has to print what the page shows below it."""
        parts = re.fullmatch(r"\$ ((?:.*\\\n)*.*)\n((?s:.*))", self.text(words, substitutions))
        assert parts
        self.frazil.write(".curlrc", "no-progress-meter\n")  # A terminal shows none.
        printed = self.shell(parts[1], stderr=subprocess.STDOUT).wait(status).stdout
        assert printed.strip() == parts[2].strip()

    def python(self, words: str, substitutions: Substitutions | None = None) -> dict[str, Any]:
        """Gives the names that it defines."""
        names: dict[str, Any] = {}
        exec(self.text(words, substitutions), names)
        return names

    def examples_of(self, words: str, statements: str) -> str:
        """Gives `statements`, which together have to use each keyword of that synopsis."""
        keywords = set(re.findall(r"\b[A-Z]{2,}\b", self.text(words)))
        assert keywords - set(re.findall(r"\w+", statements)) == set()
        return statements
