# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel-doc directive, for building the manual without a kernel's sources.

It shows each kernel-doc comment of a file as written, with its declaration.
"""

import re
from pathlib import Path
from typing import Any

from docutils import nodes  # type: ignore
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

TYPE = r"(?:struct|enum) \w+ \{.*?^\};"
FUNCTION = r".*?(?=\n\{)"
DOCUMENTED = re.compile(rf"^/\*\*\n.*?\*/\n(?:{TYPE}|{FUNCTION})", re.DOTALL | re.MULTILINE)


class KernelDoc(SphinxDirective):
    """Takes a file's path from the top of the project."""

    required_arguments = 1

    def run(self) -> list[Any]:
        source = Path(self.env.srcdir).parent / self.arguments[0]
        self.env.note_dependency(str(source))
        found = DOCUMENTED.findall(source.read_text())
        if not found:
            raise self.error(f"{source} has no kernel-doc comment")
        return [nodes.literal_block(text, text, language="c") for text in found]


def setup(app: Sphinx) -> None:
    app.add_directive("kernel-doc", KernelDoc)
