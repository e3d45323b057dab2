#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""Print the benchmark's tables, and write performance.json and performance.svg."""

import argparse
import json
import sys
from pathlib import Path

import chart
from functions import function_tables
from results import Results, collect, merge
from tables import all_tables, headlines, long_tables, short_tables, target_table
from targets import judge

BEGIN = ".. The tables from here on are written by tests/bench/report.py.\n\n"
CHART = """.. image:: performance.svg
   :alt: Each contender's cost per IO, in percent of mainline's

"""
TABLES_PAGE = """.. SPDX-License-Identifier: GPL-2.0-or-later
.. This page is written by tests/bench/report.py.

===========
All results
===========

Every figure comes from Soft-RoCE under emulation. :doc:`method` says how.

"""


def load_saved(folder: Path) -> Results:
    saved = json.loads((folder / "performance.json").read_text())
    return Results(saved["runs"], saved["figures"])


def load(folder: Path) -> Results:
    return collect(folder / "raw") if (folder / "raw").is_dir() else load_saved(folder)


def save(results: Results, folder: Path) -> None:
    """One line for each measure keeps the file short, and its changes readable."""
    verdicts = {verdict.label: verdict.verdict for verdict in judge(results)}
    sections = []
    for name, section in {**vars(results), "targets": verdicts}.items():
        lines = (f"\n  {json.dumps(key)}: {json.dumps(value)}" for key, value in section.items())
        sections.append(f' "{name}": {{' + ",".join(lines) + "\n }")
    (folder / "performance.json").write_text("{\n" + ",\n".join(sections) + "\n}\n")
    (folder / "performance.svg").unlink(missing_ok=True)
    if svg := chart.draw(results):
        (folder / "performance.svg").write_text(svg)


def publish(results: Results, page: Path) -> None:
    text, found, _ = page.read_text().partition(BEGIN)
    if not found:
        raise ValueError(f"{page} lacks the line: {BEGIN.strip()}")
    save(results, page.parent)
    chart_line = CHART if (page.parent / "performance.svg").exists() else ""
    main_tables = chart_line + headlines(results) + short_tables(results)
    page.write_text((text + BEGIN + main_tables).rstrip() + "\n")
    page.with_suffix("").mkdir(exist_ok=True)
    other_tables = target_table(results, only_measured=True) + long_tables(results)
    (page.with_suffix("") / "results.rst").write_text((TABLES_PAGE + other_tables).rstrip() + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="results of make bench")
    parser.add_argument("--profile", metavar="JOB",
                        help="list our functions by their cost in a job, or in a load like 16x128")
    parser.add_argument("--all", action="store_true", help="with --profile: every function")
    parser.add_argument("--publish", metavar="PAGE", type=Path,
                        help="put the main tables into PAGE, and all else beside it")
    parser.add_argument("--merge", action="store_true",
                        help="with --publish: keep the published parts that the folder lacks")
    arguments = parser.parse_args()
    if arguments.merge and not arguments.publish:
        parser.error("--merge needs --publish")

    if arguments.profile:
        print(function_tables(arguments.folder / "raw", arguments.profile, arguments.all), end="")
        return
    results = load(arguments.folder)
    if arguments.merge:
        results = merge(load_saved(arguments.publish.parent), results)
    print(all_tables(results), end="")
    if arguments.publish:
        publish(results, arguments.publish)
    elif (arguments.folder / "raw").is_dir():
        save(results, arguments.folder)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(f"{sys.argv[0]}: {error}")
