# SPDX-License-Identifier: GPL-2.0-or-later
"""Draw each contender's cost per IO, as a share of mainline's, with gnuplot."""

import subprocess

from results import Results
from tables import CONTENDERS
from targets import jobs

COLOURS = ("#0072b2", "#555555", "#aaaaaa", "#56b4e9", "#009e73", "#e69f00")
STYLE = """
set terminal svg size 920,400 font 'sans,12' background 'white'
set ylabel 'Instructions per IO, % of mainline'
set xlabel 'Soft-RoCE under emulation; lower is better' offset 0,-0.5
set style data histogram
set style histogram clustered gap 1.5
set style fill solid noborder
set border 3
set bmargin 5
set grid ytics
set tics nomirror scale 0
set yrange [0:*]
set xtics font 'sans,9'
set key top center horizontal outside
"""


def draw(results: Results) -> str | None:
    """Returns SVG, or None if there is nothing to compare."""
    names = [job for job in jobs(("4k", "64k", "1m")) if f"instructions.{job}" in results.figures]
    measured = results.figures[f"instructions.{names[0]}"] if names else {}
    if "mainline" not in measured:
        return None

    columns = [pair for pair in zip(CONTENDERS, COLOURS) if pair[0] in measured]
    script = [STYLE, f"set xrange [-0.6:{len(names) - 0.4}]", "$costs <<END"]
    for job in names:
        way, size, depth = job.split("-")
        shares = (100 * results.cost(job, name) / results.cost(job, "mainline")
                  for name, _ in columns)
        script.append(f'"{size} {way}\\ndepth {depth}" ' + " ".join(map(str, shares)))
    plots = (f"$costs using {column}:xtic(1) title '{name}' linecolor '{colour}'"
             for column, (name, colour) in enumerate(columns, 2))
    script += ["END", "plot " + ", ".join(plots)]
    svg = subprocess.check_output(["gnuplot"], input="\n".join(script), text=True)
    return "".join(line.rstrip() + "\n" for line in svg.splitlines() if line.strip())
