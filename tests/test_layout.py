"""Imports point one way, so each folder can be read knowing only those before it."""

import ast
from graphlib import TopologicalSorter

import pytest

import attnlab
from tiny import ROOT

PACKAGE = ROOT / "src" / "attnlab"
ORDER = """
errors messages languages files generated source registry config runs data metrics verdicts model kernels decoding tasks
training parts inference analysis workers job sweeps launch report cli app api __main__
""".split()  # noqa: SIM905
WITHOUT_TORCH = {*ORDER[: ORDER.index("model")], "analysis", "report"}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports(module, everywhere=True):
    """With `everywhere`, also those inside functions."""
    tree = ast.parse(MODULES[module].read_bytes())
    for node in ast.walk(tree) if everywhere else tree.body:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def folder(module):
    return module.split(".")[1]


@pytest.mark.slow
def test_a_folder_imports_only_those_before_it():
    pairs = [(one, other) for one in MODULES if "." in one for other in imports(one) if other.startswith("attnlab.")]
    assert len(pairs) > 500
    assert [(one, other) for one, other in pairs if ORDER.index(folder(other)) > ORDER.index(folder(one))] == []


def test_no_module_imports_itself_in_a_circle():
    graph = {module: {each for each in imports(module, everywhere=False) if each in MODULES} for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)


def test_planning_and_analysis_need_no_torch():
    heavy = {"torch", *(f"attnlab.{name}" for name in ORDER[ORDER.index("model") : ORDER.index("analysis")])}
    for module in (each for each in MODULES if "." in each and folder(each) in WITHOUT_TORCH):
        assert not {name for name in imports(module) if {name.split(".")[0], ".".join(name.split(".")[:2])} & heavy}


def test_no_folder_hides_a_public_name():
    """Importing `attnlab.NAME` sets that attribute on the package, so it would replace a function of that name."""
    assert {folder(module) for module in MODULES if "." in module}.isdisjoint(attnlab.__all__)


def test_a_sweep_chooses_its_runs_without_the_tables():
    used = {name for module in MODULES if module.startswith("attnlab.sweeps.") for name in imports(module)}
    assert "attnlab.verdicts.rounds" in used and not [name for name in used if name.startswith("attnlab.analysis")]
