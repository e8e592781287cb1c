"""What an installation and a Space get."""

import ast
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

SHIPPED = {
    "wast": "wast",
    "app": "wast/app",
    "checkpoints": "wast/checkpoints",
    "recipes": "wast/recipes",
}


@pytest.fixture(scope="module")
def requirements(root):
    lines = (root / "requirements.txt").read_text().splitlines()
    parsed = [Requirement(line) for line in lines if not line.startswith("#")]
    return {canonicalize_name(each.name): each for each in parsed}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_everything_imported_is_declared(root, requirements):
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    extras = [Requirement(r) for group in project["optional-dependencies"].values() for r in group]
    declared = {*requirements, *(canonicalize_name(each.name) for each in extras)}
    declared |= {"gradio-client", "spaces"}  # Gradio pins the one, and a Space installs the other.
    sources = [*root.glob("wast/**/*.py"), *root.glob("app/**/*.py")]
    names = {name for path in sources for name in imported_names(path)}
    providers = packages_distributions()
    undeclared = {
        name
        for name in names - sys.stdlib_module_names - {"wast", "app"}
        if declared.isdisjoint(map(canonicalize_name, providers.get(name, [name])))
    }
    assert not undeclared


def test_the_readme_describes_a_space_that_agrees_with_the_requirements(root, requirements):
    before, front_matter, _ = (root / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    space = yaml.safe_load(front_matter)
    assert before == ""
    assert space["sdk"] == "gradio"
    assert (root / space["app_file"]).is_file()
    assert space["sdk_version"] in requirements["gradio"].specifier
    assert isinstance(space["python_version"], str)
    assert len(space["short_description"]) <= 60


def test_the_citation_and_the_changelog_name_this_version(root):
    from wast import __version__

    assert yaml.safe_load((root / "CITATION.cff").read_text())["version"] == __version__
    assert f"## {__version__}\n" in (root / "CHANGELOG.md").read_text(encoding="utf-8")


def test_a_wheel_holds_every_file_under_one_name_and_works_from_elsewhere(root, tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    expected = set()
    for folder, place in SHIPPED.items():
        shutil.copytree(
            root / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
        files = (path for path in (source / folder).rglob("*") if path.is_file())
        expected |= {f"{place}/{path.relative_to(source / folder).as_posix()}" for path in files}
    for name in "pyproject.toml", "requirements.txt", "README.md", "LICENSE", "app.py":
        shutil.copy(root / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(installed)

    use = (
        "import wast; from wast.app import samples; from wast.resources import bundled;"
        "past = samples.SAMPLES['digits'].open().read(0, 10);"
        "assert len(wast.load('wast-general').predict(past, 2)) == 2;"
        "print(samples.__file__, bundled('checkpoints'), bundled('recipes'), sep='\\n')"
    )
    environment = os.environ | {"PYTHONPATH": str(installed)}
    output = subprocess.check_output([sys.executable, "-c", use], cwd=tmp_path, env=environment)
    assert [Path(line).is_relative_to(installed) for line in output.decode().splitlines()] == [
        True
    ] * 3
