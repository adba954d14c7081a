"""What the package promises to installers and type checkers."""

import ast
import tomllib
from pathlib import Path

import fastrel


def test_type_checkers_see_every_public_name_at_its_home():
    tree = ast.parse(Path(fastrel.__file__).with_suffix(".pyi").read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    exported = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert exported == {name: fastrel._HOMES.get(name, "fastrel") for name in fastrel.__all__}


def test_the_version_matches_the_metadata():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    assert fastrel.__version__ == project["version"]
