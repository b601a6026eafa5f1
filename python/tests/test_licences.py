"""scripts/check-licences, on a small project with one dependency."""

import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check-licences"


def faults(root: Path, licence: str, files: dict[str, str] | None = None) -> str:
    package = '[package]\nversion = "1.0.0"\nedition = "2024"\n'
    project = {
        "own/Cargo.toml": f'{package}name = "own"\nlicense = "MIT"\n'
        '[dependencies]\nother = { path = "../other", optional = true }\n',
        "own/src/lib.rs": "",
        "own/go/go.mod": "module own\n",
        "own/go/own.go": "package own\n",
        "own/pyproject.toml": "[project]\n",
        "other/Cargo.toml": f'{package}name = "other"\n{licence}\n',
        "other/src/lib.rs": "",
    }
    for name, text in (project | (files or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(["cargo", "generate-lockfile", "--offline"], cwd=root / "own", check=True)
    done = subprocess.run([SCRIPT, "--root", root / "own"], capture_output=True, text=True)
    assert done.returncode == bool(done.stderr), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("licence", "is_allowed"),
    [
        ("GPL-3.0-only", False),
        ("GPL-3.0-only/MIT", True),
        ("MIT AND GPL-3.0-only", False),
        ("MIT OR ISC AND GPL-3.0-only", True),
        ("(MIT OR ISC) AND GPL-3.0-only", False),
        ("Apache-2.0 WITH LLVM-exception", True),
        ("Apache-2.0 WITH Commons-Clause", False),
        ("MIT GPL-3.0-only", False),
        ("MIT OR (ISC", False),
    ],
)
def test_a_crate_passes_if_allowed_licences_satisfy_it(
    tmp_path: Path, licence: str, is_allowed: bool
) -> None:
    said = faults(tmp_path, f'license = "{licence}"')
    assert said == ("" if is_allowed else f"other 1.0.0: {licence} is not allowed.\n")


def test_what_states_no_licence_must_have_been_read(tmp_path: Path) -> None:
    files = {
        "other/build.rs": "",
        "other/bundled.c": "",
        "own/pyproject.toml": '[project]\ndependencies = ["extra==1"]\n',
        "own/go/go.mod": "module own\nrequire more v1.0.0\nreplace more => ../../more\n",
        "own/go/own.go": 'package own\nimport _ "more"\n',
        "more/go.mod": "module more\n",
        "more/more.go": "package more\n",
    }
    names = [line.split(":")[0] for line in faults(tmp_path, 'links = "c"', files).splitlines()]
    assert names == ["other 1.0.0", "the C code in other 1.0.0", "more v1.0.0", "extra==1"]
