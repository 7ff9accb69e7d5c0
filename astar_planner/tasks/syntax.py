"""Parses a PDDL file into nested lists, and names the features that we lack."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from astar_planner.budget import Budget, spare_bytes
from astar_planner.errors import InputError
from astar_planner.files import reading

_MOST_CHARACTERS = 1 << 28
_BYTES_PER_CHARACTER = 200
"""The most that a file's tree takes."""

_MOST_DEPTH = 200
_TOKEN = re.compile(r"\n|;.*|[()]|-(?![\d.])|[^\s();][^\s();?]*")
_NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.ASCII)

_FEATURES = {
    "conditional effects (:conditional-effects)": "when",
    "universal quantifiers (:universal-preconditions, :conditional-effects)": "forall",
    "existential quantifiers (:existential-preconditions)": "exists",
    "disjunctions (:disjunctive-preconditions)": "or imply not",
    "derived predicates (:derived-predicates)": ":derived :axiom :domain-axioms",
    "numeric fluents (:numeric-fluents)": "< <= = >= > + - * / assign increase decrease scale-up "
    "scale-down",
    "non-deterministic effects (:non-deterministic)": "oneof",
    "probabilistic effects (:probabilistic-effects)": "probabilistic :probabilistic-effects",
    "durative actions (:durative-actions)": ":durative-action :durative-actions "
    ":duration-inequalities :continuous-effects",
    "timed initial literals (:timed-initial-literals)": "at :timed-initial-literals",
    "preferences (:preferences)": "preference :preferences",
    "trajectory constraints (:constraints)": ":constraints",
    "object fluents (:object-fluents)": ":object-fluents",
    "processes and events (:time)": ":process :event :time",
    "hierarchical tasks (:hierarchy)": ":task :method :htn :hierarchy",
}
_FEATURE_OF = {word: feature for feature, words in _FEATURES.items() for word in words.split()}

_SECTIONS = {
    "domain": (":requirements", ":types", ":constants", ":predicates", ":functions", ":action"),
    "problem": (":domain", ":requirements", ":objects", ":init", ":goal", ":metric"),
}
ACTION_KEYS = ":parameters", ":precondition", ":effect"
_KEYWORDS = {*_SECTIONS["domain"], *_SECTIONS["problem"], *ACTION_KEYS}
# A file may list these without using them, as many of the planning competitions' domains do.
_REQUIREMENTS = (
    *(":strips", ":typing", ":equality", ":negative-preconditions", ":action-costs", ":adl"),
    *(":disjunctive-preconditions", ":existential-preconditions", ":universal-preconditions"),
    *(":quantified-preconditions", ":conditional-effects", ":derived-predicates"),
    *(":non-deterministic", ":fluents", ":numeric-fluents"),
)


@dataclass(slots=True)
class Node:
    """A bracketed list in a PDDL file, whose parts are words and inner nodes."""

    parts: list[Any]
    file: Path
    line: int

    def __str__(self) -> str:
        return f"({' '.join(map(str, self.parts))})"

    @property
    def head(self) -> str:
        """The node's first part if that is a word, and otherwise an empty string."""
        return self.parts[0] if self.parts and isinstance(self.parts[0], str) else ""

    def operands(self, count: int | None = None) -> list["Node"]:
        """Return the parts after the head. Raise InputError unless they are `count` nodes."""
        if count not in (None, len(self.parts) - 1):
            raise self.error(f"`{self.head}` takes {count} in brackets, not {len(self.parts) - 1}")
        return [self.expect(part, Node) for part in self.parts[1:]]

    def sections(self, head: str) -> list["Node"]:
        """Return the sections of a file's root node that begin with the keyword `head`."""
        return [part for part in self.parts[2:] if part.head == head]

    def bracketed(self, part: Any) -> "Node":
        """Return a part as a node, since a function with no arguments may lack its brackets."""
        return part if isinstance(part, Node) else Node([part], self.file, self.line)

    def expect(self, part: Any, kind: type) -> Any:
        """Return a part. Raise InputError unless it is of `kind`, which is str or Node."""
        if isinstance(part, kind):
            return part
        if isinstance(part, Node):
            hint = "is a `)` missing, or an `(and ...)` round several parts?"
            raise part.error(f"`(` is not expected here; {hint}")
        raise self.error(f"{part[:40]!r} is not expected in {str(self)[:60]}")

    def require_known(self, word: str, known: Collection[str]) -> None:
        """Raise InputError unless a word is `known`, naming its feature or the likely typo."""
        if word in _FEATURE_OF and word not in known:
            raise self.refusal(word)
        if word in _KEYWORDS and word not in known:
            raise self.error(_out_of_place(word))
        if word not in known:
            near = difflib.get_close_matches(word, known, 1, 0.8)
            advice = f"; did you mean `{near[0]}`?" if near else ""
            raise self.error(f"`{word[:40] or '('}` is not supported here{advice}")

    def error(self, message: str) -> InputError:
        """Return an error whose message begins with the node's file and line."""
        return InputError(f"{self.file}, line {self.line}: {message}")

    def refusal(self, word: str) -> InputError:
        """Return an error that names the unsupported feature to which a keyword belongs."""
        feature = _FEATURE_OF.get(word, _FEATURE_OF[":object-fluents"])
        return self.error(f"{feature} are not supported, and `{word}` here needs them")


def is_number(part: Any) -> bool:
    """Return whether a node's part is a number."""
    return isinstance(part, str) and bool(_NUMBER.fullmatch(part))


def parse(file: Path, kind: str, max_memory: float | None, budget: Budget) -> Node:
    """Parse a file of `kind` "domain" or "problem", and return its `define` node in lower case.

    Raise InputError if the file is malformed, of the other kind, or has an unsupported section.
    """
    root = _tree(file, kind, max_memory, budget)
    title = root.operands()[0] if root.head == "define" and root.parts[1:] else root
    if title.head in _SECTIONS and title.head != kind:
        raise title.error(
            f"this is a {title.head}, where a {kind} is expected; give the domain first"
        )
    if title is root or title.head != kind or len(title.parts) != 2:
        raise root.error(f"not a valid PDDL {kind}: it must begin with (define ({kind} NAME)")
    for section in root.parts[2:]:
        section.require_known(section.head, _SECTIONS[kind])
        if section.head == ":requirements":
            for word in section.parts[1:]:
                section.require_known(section.expect(word, str), _REQUIREMENTS)
    return root


def _tree(file: Path, kind: str, max_memory: float | None, budget: Budget) -> Node:
    """Match a file's brackets, and return the one node that holds all of it."""
    top = Node([], file, 1)
    stack = [top]
    line = 1
    invalid = f"not a valid PDDL {kind}"
    for match in _TOKEN.finditer(_read(file, max_memory)):
        budget.check()
        token = match[0]
        if token.startswith(";"):
            continue
        if token == "\n":
            line += 1
        elif len(stack) == 1 and (top.parts or token != "("):
            raise InputError(f"{file}, line {line}: {invalid}: {token[:40]!r} is not expected here")
        elif token == "(":
            node = Node([], file, line)
            stack[-1].parts.append(node)
            stack.append(node)
            if len(stack) > _MOST_DEPTH:
                raise InputError(f"{file}: {invalid}: it is nested too deeply")
        elif token == ")":
            stack.pop()
        elif token in _KEYWORDS and len(stack) != 3:
            raise InputError(f"{file}, line {line}: {_out_of_place(token)}")
        else:
            stack[-1].parts.append(token)
    if len(stack) > 1 or not top.parts:
        raise InputError(f"{file}: it ends too soon; is a `)` missing?")
    (root,) = top.parts
    return root


def _out_of_place(keyword: str) -> str:
    return f"`{keyword}` is out of place; is there one `)` too few or too many before it?"


def _read(file: Path, max_memory: float | None) -> str:
    most = min(int(spare_bytes(0, max_memory) / _BYTES_PER_CHARACTER), _MOST_CHARACTERS)
    # Only comments may hold more than ASCII, so their encoding does not matter.
    with reading(file), file.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read(most + 1)
    if len(text) > most:
        raise InputError(f"{file} is too large: max_memory has room for {most:,} characters")
    if "\0" in text:
        raise InputError(f"{file}: not UTF-8 text")
    if not text.strip():
        raise InputError(f"{file} is empty")
    return text.lower()
