# SPDX-License-Identifier: GPL-2.0-or-later
"""Turn the profiler's windows into counts for each function."""

from bisect import bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable

from shares import USER_SPACE, Function, is_host, read_symbols, share_of


@dataclass
class Counts:
    """See struct counts in profiler/block.h."""
    calls: int = 0
    direct_calls: int = 0
    own: int = 0
    hosted: int = 0
    charged: int = 0
    locks: int = 0


@dataclass
class Profile:
    functions: dict[Function, Counts] = field(default_factory=lambda: defaultdict(Counts))
    # The cache lines taken from other CPUs, by the function that pays and the one that takes.
    crossings: Counter[tuple[Function, Function]] = field(default_factory=Counter)
    submitters: int = 0

    def named(self, names: Iterable[str]) -> list[Counts]:
        return [counts for function, counts in self.functions.items() if function.name in names]

    def calls(self, *names: str) -> int:
        return sum(counts.calls for counts in self.named(names))

    def charged(self, *shares: str) -> int:
        return sum(c.charged for f, c in self.functions.items() if share_of(f) in shares)

    def host_locks(self) -> int:
        return sum(c.locks for f, c in self.functions.items() if is_host(f))

    def host_lines(self) -> int:
        return sum(lines for (payer, _), lines in self.crossings.items() if is_host(payer))


class Symbols:
    def __init__(self, *files: Path) -> None:
        self.functions = {0: USER_SPACE}
        for file in files:
            self.functions.update(read_symbols(file))
        self.starts = sorted(self.functions)

    def function_at(self, address: str) -> Function:
        return self.functions[self.starts[bisect_right(self.starts, int(address, 16)) - 1]]


def add_block(profile: Profile, symbols: Symbols, address: str, *numbers: str) -> None:
    runs, direct_runs, own, hosted, charged, locks = map(int, numbers)
    counts = profile.functions[symbols.function_at(address)]
    if int(address, 16) in symbols.functions:
        counts.calls += runs
        counts.direct_calls += direct_runs
    counts.own += own
    counts.hosted += hosted
    counts.charged += charged
    counts.locks += locks


def read_profile(window: str, symbols: Symbols) -> Profile:
    profile = Profile()
    for kind, *words in map(str.split, window.splitlines()):
        if kind == "block":
            add_block(profile, symbols, *words)
        elif kind == "crossing":
            payer, taker, lines = words
            profile.crossings[symbols.function_at(payer), symbols.function_at(taker)] += int(lines)
        else:
            profile.submitters = int(words[0])
    return profile


def read_windows(run: Path) -> tuple[list[str], Symbols]:
    """What the profiler has left beside fio's report `run`."""
    return (run.with_suffix(".windows").read_text().split("\n\n")[:-1],
            Symbols(run.parent / "kernel.symbols", run.with_suffix(".symbols")))
