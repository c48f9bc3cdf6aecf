"""What the install files declare, checked without a network."""

import ast
import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
HUMBLE = {"python_version": "3.10", "python_full_version": "3.10.12"}


@pytest.fixture
def declared(monkeypatch):
    given = {}
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("setuptools.setup", given.update)
    runpy.run_path("setup.py")
    return given


def on_humble(lines):
    found = (Requirement(line) for line in lines if line and not line.startswith("#"))
    found = (r for r in found if not r.marker or r.marker.evaluate(HUMBLE))
    return [(canonicalize_name(r.name), r.specifier) for r in found]


def listed(path):
    return on_humble((ROOT / path).read_text().splitlines())


def test_fault_31_installing_on_humble_leaves_numpy_alone(declared):
    """Every requirement admits a set of versions that pip has installed beside numpy 1.21.5."""
    known = {name: next(iter(pin)).version for name, pin in listed("tests/support/humble.txt")}
    package, robot = on_humble(declared["install_requires"]), listed("requirements/robot.txt")
    assert known["numpy"] == "1.21.5"
    for name, versions in package + robot:
        assert name in known and known[name] in versions, f"{name}{versions}"
    assert {name for name, _ in robot} == {name for name, _ in package} - {"numpy"}
    # Even without the docs' `numpy==`, pip cannot choose a release that needs a later numpy.
    for name, too_new in (("numba", "0.58.0"), ("scipy", "1.11.0")):
        assert any(too_new not in versions for other, versions in robot if other == name)
    assert re.search(r'robot\.txt \\\n +"numpy==\$\(', (ROOT / "docs/install.md").read_text())


def test_every_shipped_file_is_installed(declared):
    installed = {path for _, paths in declared["data_files"] for path in paths}
    for folder in ("config", "launch", "policies", "worlds"):
        assert {str(path) for path in Path(folder).iterdir() if path.is_file()} <= installed


def test_package_xml_names_the_ros_packages_that_are_imported():
    named = {element.text for element in ElementTree.parse(ROOT / "package.xml").iter()}
    imported = set()
    for path in (ROOT / "src/toponav/ros").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    ros = {name for name in imported if re.search(r"^(rcl|ament|launch)|_(msgs|srvs)$", name)}
    assert "rclpy" in ros and not ros - named
