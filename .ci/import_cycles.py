"""Fails if the source files of a crate import each other in a circle. Cargo already forbids that between crates."""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The names that lead from a crate's root to a module or an item.
ItemPath = tuple[str, ...]

VISIBILITY = re.compile(r"\bpub(?:\(\w+\))? ")
USE = re.compile(r"^ *use ([^;]+);", re.MULTILINE)
COMMENT_OR_STRING = re.compile(r'//[^\n]*|\'"\'|"(?:\\.|[^"\\])*"', re.DOTALL)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod tests \{.*", re.MULTILINE | re.DOTALL)
PATH = re.compile(r"(?<![\w:.])\w+(?:::\w+)*")


@dataclass
class Module:
    file: Path
    # What each name in a `use` stands for.
    imports: dict[str, ItemPath]
    # The names and paths in the rest of the code. A name that is only exported again is not among them.
    mentions: set[ItemPath]


def flatten(tree: str) -> Iterator[tuple[str, ItemPath]]:
    """Turns `a::{b, c::{self, d as e}}` into its names and their paths."""
    prefixes: list[ItemPath] = [()]
    for text, separator in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = text.strip().partition(" as ")
        path = prefixes[-1] + tuple(name for name in written.split("::") if name)
        if separator == "{":
            prefixes.append(path)
        elif written:
            path = path[:-1] if path[-1] == "self" else path
            yield alias or path[-1], path
        if separator == "}":
            prefixes.pop()


def read_crate(source: Path) -> dict[ItemPath, Module]:
    modules = {}
    for file in source.rglob("*.rs"):
        names = file.relative_to(source).with_suffix("").parts
        if "tests" not in names:
            code = VISIBILITY.sub("", COMMENT_OR_STRING.sub("", UNIT_TESTS.sub("", file.read_text())))
            imports = {name: path for tree in USE.findall(code) for name, path in flatten(tree)}
            mentions = {tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))}
            modules[names[:-1] if names[-1] in ("mod", "lib", "main") else names] = Module(file, imports, mentions)
    return modules


def home_of(path: ItemPath, at: ItemPath, modules: dict[ItemPath, Module]) -> ItemPath:
    """The module that defines what `path` means in the module `at`, following every `use` on the way."""
    for index, name in enumerate(path):
        if name in ("crate", "super", "self"):
            at = {"crate": (), "super": at[:-1], "self": at}[name]
        elif (*at, name) in modules and index + 1 < len(path):
            at = (*at, name)
        elif (imported := modules[at].imports.get(name)) and is_local(imported, at, modules):
            return home_of(imported + path[index + 1 :], at, modules)
        else:
            break
    return at


def is_local(path: ItemPath, at: ItemPath, modules: dict[ItemPath, Module]) -> bool:
    return path[0] in ("crate", "super", "self") or (*at, path[0]) in modules


def circles(source: Path) -> Iterator[list[Path]]:
    modules = read_crate(source)
    graph = {at: {home_of(path, at, modules) for path in module.mentions} - {at} for at, module in modules.items()}
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle: list[ItemPath] = error.args[1][::-1]
            graph[circle[-2]].remove(circle[-1])
            yield [modules[at].file for at in circle]


def main() -> int:
    found = [circle for source in sorted(Path().glob("*/src")) for circle in circles(source)]
    for circle in found:
        print(" -> ".join(map(str, circle)))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
