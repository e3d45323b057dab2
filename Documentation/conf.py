# SPDX-License-Identifier: GPL-2.0-or-later
"""Sphinx's settings: sphinx-build Documentation FOLDER builds the manual."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent))

project = "RTRS"
author = "The RTRS maintainers"
release = (Path(__file__).parent.parent / "VERSION").read_text().strip()
extensions = ["kernel_doc"]
highlight_language = "none"
html_show_copyright = False
