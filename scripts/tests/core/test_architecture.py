"""Measuring and reading meet only in the store, no imports circle, and a name means one thing."""

import ast
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter

import pytest

from lab_support import ROOT

PACKAGE = ROOT / "scripts/rpslab"
FOLDERS = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
MODULES = {
    ".".join(path.relative_to(ROOT / "scripts").with_suffix("").parts): ast.parse(path.read_text())
    for path in PACKAGE.rglob("*.py")
}
ARMS_SERVER = ("rpslab.model.arm", "rpslab.measure.servers.base")


def folder_of(module):
    return module.split(".")[1]


@cache
def imported_by(module):
    """Also inside functions and under TYPE_CHECKING, where a circle usually hides."""
    names = set()
    for node in ast.walk(MODULES[module]):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                stems = (f"{node.module}.{alias.name}", node.module)
                places = [stem + end for stem in stems for end in ("", ".__init__")]
                names.add(next((place for place in places if place in MODULES), ""))
    return names - {""}


@pytest.mark.parametrize(
    ("folder", "may_import"),
    [
        ("model", set()),
        ("store", {"model"}),
        ("measure", {"model", "store"}),
    ],
)
def test_a_folder_imports_only_from_those_beneath_it(folder, may_import):
    assert {folder, *may_import} <= FOLDERS
    crossing = {
        (module, other)
        for module in MODULES
        for other in imported_by(module)
        if folder_of(module) == folder and folder_of(other) in FOLDERS - {folder, *may_import}
    }
    assert crossing - {ARMS_SERVER} == set()


def test_what_measures_reads_no_imported_results():
    inside = [module for module in MODULES if folder_of(module) == "measure"]
    assert [each for each in inside if any(".importing." in o for o in imported_by(each))] == []


@pytest.mark.parametrize("folder", ["analysis", "charts", "views", "site"])
def test_what_reads_imports_nothing_that_measures(folder):
    assert folder in FOLDERS
    inside = [module for module in MODULES if folder_of(module) == folder]
    imported = {folder_of(other) for each in inside for other in imported_by(each)}
    assert not imported & {"measure", "cli"}


def test_the_model_needs_a_server_only_as_a_type():
    arm, server = ARMS_SERVER
    at_run_time = {node.module for node in MODULES[arm].body if isinstance(node, ast.ImportFrom)}
    assert server in imported_by(arm) - at_run_time


def test_the_package_has_few_folders():
    assert 0 < len(FOLDERS) <= 11


def test_what_measures_only_stores_an_experiments_role():
    """In targets/aws/ a role is an instance's: server or client."""
    read = [
        (module, ast.unparse(parent))
        for module, tree in MODULES.items()
        if folder_of(module) == "measure" and ".aws." not in module
        for parent in ast.walk(tree)
        for node in ast.iter_child_nodes(parent)
        if isinstance(node, ast.Attribute) and node.attr == "role"
    ]
    assert read == [("rpslab.measure.planning", "role=experiment.role")]


def test_no_imports_go_in_a_circle():
    graph = {module: imported_by(module) for module in MODULES}
    assert set(TopologicalSorter(graph).static_order()) == set(MODULES)


def test_no_two_classes_share_a_name():
    classes = [node for tree in MODULES.values() for node in tree.body]
    names = Counter(node.name for node in classes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
