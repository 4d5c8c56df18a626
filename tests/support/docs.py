"""The manual's fenced blocks: `find_block("docs/spark.md", "frazil.spark.load").text`."""

import re
import shlex
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from support.paths import ROOT

PAGES = [
    *("README.md", "CONTRIBUTING.md", "examples/README.md"),
    *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md")),
]
HEADING_OR_BLOCK = re.compile(
    r"^#+ (?P<heading>[^\n]*)"
    r"|^ *(?P<fence>```+|~~~+)(?P<language>[^\n]*)\n(?P<text>.*?)^ *(?P=fence)$",
    re.MULTILINE | re.DOTALL,
)

# From a page's words to the test's.
Substitutions = Mapping[str, object]


@dataclass(frozen=True)
class Block:
    page: str
    heading: str
    language: str
    text: str

    @property
    def steps(self) -> list[str]:
        """Each command of a shell block, or else the whole text."""
        return split_commands(self.text) if self.language == "sh" else [self.text]


def blocks(page: str) -> list[Block]:
    found, heading = [], ""
    for part in HEADING_OR_BLOCK.finditer((ROOT / page).read_text()):
        if part["fence"]:
            found.append(Block(page, heading, part["language"], textwrap.dedent(part["text"])))
        else:
            heading = part["heading"]
    return found


def find_block(page: str, words: str) -> Block:
    found = [block for block in blocks(page) if words in block.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {words!r}"
    return found[0]


def split_commands(script: str) -> list[str]:
    commands, command = [], ""
    for line in script.splitlines():
        command += line + "\n"
        if is_complete(command):
            commands.append(command.strip())
            command = ""
    assert not command, f"this command has no end: {command}"
    return commands


def is_complete(command: str) -> bool:
    try:
        words = shlex.split(command.rstrip(), comments=True)
    except ValueError:  # It ends within quotes, or with a backslash.
        return False
    return bool(words) and words.count("do") == words.count("done")


def substitute(text: str, substitutions: Substitutions) -> str:
    """In one pass, so that no replacement is itself replaced."""
    if not substitutions:
        return text
    pattern = "|".join(map(re.escape, sorted(substitutions, key=len, reverse=True)))
    return re.sub(pattern, lambda old: str(substitutions[old[0]]), text)


def adapt(text: str, substitutions: Substitutions) -> str:
    """`substitute`, for a text that has to hold each of the words."""
    unused = [old for old in substitutions if old not in text]
    assert not unused, f"the text no longer has {unused}"
    return substitute(text, substitutions)
