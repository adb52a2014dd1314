"""Imports go one way, wherever in a module they stand."""

import ast
import re
from pathlib import Path

import networkx as nx
import pytest

SOURCE = Path(__file__).parents[1] / "src"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in SOURCE.glob("cotaxa/**/*.py")
}
PACKAGES = (
    *("sources", "tables", "study", "latent", "margins", "families"),
    *("analyses", "report", "workflow", "cli"),
)
PRESENTATION = re.compile(
    r"(matplotlib|seaborn)\b.*|cotaxa\.analyses\.(.*\.)?"
    r"(text\w*|figure\w*|words|wording|prose|listings|descriptions|section|references|style|charts)"
)


def imported(path):
    """All but another library's class that is named only in annotations."""
    code = re.sub(
        r"if TYPE_CHECKING:\n    from (?!cotaxa).*", "if 0:\n    pass", path.read_text("utf-8")
    )
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            for each in node.names:
                name = f"{node.module}.{each.name}"
                yield name if name in MODULES else node.module


@pytest.fixture(scope="module")
def imports():
    return nx.DiGraph({name: list(imported(path)) for name, path in MODULES.items()})


def circles(graph):
    return [each for each in nx.strongly_connected_components(graph) if len(each) > 1]


def test_modules_form_no_circle(imports):
    assert circles(imports) == []


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_packages_side_by_side_form_no_circle(imports, depth):
    """A package's own modules may both use its subpackages and serve them."""
    ends = ([".".join(name.split(".")[:depth]) for name in edge] for edge in imports.edges)
    assert circles(nx.DiGraph([(a, b) for a, b in ends if {a, b} <= packages(depth)])) == []


def packages(depth):
    names = (name for name, path in MODULES.items() if path.name == "__init__.py")
    return {name for name in names if name.count(".") == depth - 1}


def test_a_package_imports_only_those_above_it(imports):
    assert packages(2) == {f"cotaxa.{name}" for name in PACKAGES}

    def place(module):
        package = f"{module}.".split(".")[1]
        return PACKAGES.index(package) if package in PACKAGES else -1

    assert [(a, b) for a, b in imports.edges if b in MODULES and place(a) < place(b)] == []


@pytest.mark.parametrize("stage", [name for name in MODULES if name.endswith(".stage")])
def test_a_stage_imports_no_figures_and_no_wording(imports, stage):
    """Or a change of a colour or a word would compute it again."""
    routes = nx.shortest_path(imports, stage)
    assert [route for name, route in routes.items() if PRESENTATION.fullmatch(name)] == []
