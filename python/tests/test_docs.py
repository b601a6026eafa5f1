"""Each piece of Python in the manual runs as a program of its own."""

import re

import pytest
from support import ROOT, run, script

PAGES = [ROOT / "README.md", ROOT / "docs" / "python.md", ROOT / "docs" / "state-tools.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(tmp_path, page):
    pieces = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S)
    assert pieces
    for piece in pieces:
        run(script(tmp_path, piece), cwd=tmp_path)
