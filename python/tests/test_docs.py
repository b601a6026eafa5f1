"""The manual's code runs, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import sys

import pytest
from support import ROOT, run, script, skip

TUTORIAL = ROOT / "docs" / "tutorial.md"
MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)[^\n]*\n(.*?)^```", re.M | re.S)


def code(page, language):
    return [text for kind, text in FENCE.findall(page.read_text()) if kind == language]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as its file and its anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def leads_somewhere(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def project_files():
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [it for it in subfolders if it != "target" and not it.startswith(".")]
        if "pyvenv.cfg" in names:
            subfolders.clear()
        else:
            yield from (ROOT / folder / name for name in names)


@pytest.mark.parametrize(
    "page", [it for it in MANUAL if it != TUTORIAL and code(it, "python")], ids=lambda it: it.name
)
def test_each_piece_of_python_runs_by_itself(tmp_path, page):
    for piece in code(page, "python"):
        run(script(tmp_path, piece), cwd=tmp_path)


def test_the_other_languages_tests_have_each_page_with_their_code():
    for language, test in [("rust", "src/manual.rs"), ("go", "go/internal/manual/steps_test.go")]:
        named = set(re.findall(r"[\w-]+\.md", (ROOT / test).read_text()))
        assert named == {page.name for page in MANUAL if code(page, language)}


def tutorial_in_python(folder):
    (piece,) = code(TUTORIAL, "python")
    return script(folder, piece), [sys.executable, "-m", "forebay"]


def tutorial_in_go(folder):
    program = ROOT / "target" / "debug" / "forebay"
    if not program.exists() or not shutil.which("go"):
        skip("it needs Go and the forebay program; run scripts/test")
    run(["go", "build", "-o", folder / "job", "./internal/manual/spending"], cwd=ROOT / "go")
    return ["env", f"PATH={program.parent}:{os.environ['PATH']}", folder / "job"], [program]


@pytest.mark.parametrize("install", [tutorial_in_python, tutorial_in_go])
def test_the_tutorials_commands_print_what_it_shows(tmp_path, install):
    job, forebay = (shlex.join(map(str, words)) for words in install(tmp_path))
    functions = f'job() {{ {job} "$@"; }}; forebay() {{ {forebay} "$@"; }}; exec 2>&1\n'
    blocks = FENCE.findall(TUTORIAL.read_text().partition("## Run it")[2])
    assert [kind for kind, _ in blocks] == ["sh", "text"] * 4
    for (_, commands), (_, shown) in zip(blocks[::2], blocks[1::2], strict=True):
        status = 1 if shown.startswith("error:") else 0
        printed = run(["bash", "-ec", functions + commands], status, cwd=tmp_path).stdout
        assert set(shown.splitlines()) <= {line.strip() for line in printed.splitlines()}, printed


def test_each_link_leads_to_a_file_and_a_heading():
    pages = [path for path in project_files() if path.suffix == ".md"]
    assert set(MANUAL) < set(pages)
    broken = [(page, link) for page in pages for link in links(page) if not leads_somewhere(*link)]
    assert broken == []


def test_the_readme_links_to_each_page():
    assert set(MANUAL[1:]) <= {path for path, _ in links(ROOT / "README.md")}


def test_each_page_that_code_names_exists():
    named = {
        (path, page)
        for path in project_files()
        if path.suffix in {".rs", ".py", ".go", ".html", ".yaml", ".service"}
        for page in re.findall(r"docs/[\w-]+\.md", path.read_text())
    }
    assert named
    assert [(path, page) for path, page in named if not (ROOT / page).exists()] == []
