# SPDX-License-Identifier: GPL-2.0-or-later
"""Sphinx's settings: sphinx-build Documentation FOLDER builds the manual."""

from pathlib import Path

project = "RTRS"
author = "The RTRS maintainers"
release = (Path(__file__).parent.parent / "VERSION").read_text().strip()
highlight_language = "none"
html_show_copyright = False
