import ast
from pathlib import Path

import simreal_ros

ROOT = Path(simreal_ros.__file__).parent


def imported(path):
    """Every module that a file may name, also inside functions and for type checkers."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))


def test_no_two_files_import_each_other():
    imports = {
        ".".join(path.relative_to(ROOT.parent).with_suffix("").parts): set(imported(path))
        for path in ROOT.rglob("*.py")
    }
    assert "simreal_ros.files" in imports["simreal_ros.tables"]
    assert [(a, b) for a in imports for b in imports[a] if a in imports.get(b, ())] == []
