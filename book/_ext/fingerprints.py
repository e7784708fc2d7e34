"""Hashes of code that leave out its comments and docstrings."""

import ast
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from nbformat import NotebookNode

# By file type. The space on each side of the marker tells it from part of a URL.
COMMENTS = {".js": rb"\s*(?<!\S)// .*", ".css": rb"(?s)\s*(?<!\S)/\* .*?\*/"}


def of_files(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        content = path.read_bytes()
        if path.suffix == ".py":
            tree = ast.parse(content)
            content = _without_docstrings(tree, ast.Module).encode()
        elif path.suffix in COMMENTS:
            content = re.sub(COMMENTS[path.suffix], b"", content).strip()
        digest.update(content)
    return digest.hexdigest()[:12]


def of_notebook(notebook: NotebookNode) -> str:
    cells = [_describe_cell(cell.source) for cell in code_cells(notebook)]
    return hashlib.sha256(repr(cells).encode()).hexdigest()


def code_cells(notebook: NotebookNode) -> list[NotebookNode]:
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def _describe_cell(source: str) -> str:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # IPython's own syntax, such as %time
        return source
    # A semicolon after the last statement hides its value, and is not in the tree.
    rest = b""
    if tree.body:
        last = tree.body[-1]
        rest = source.encode().splitlines()[last.end_lineno - 1][
            last.end_col_offset :
        ]
    return _without_docstrings(tree) + ";" * rest.lstrip().startswith(b";")


def _without_docstrings(tree: ast.Module, *also_of: type) -> str:
    for node in ast.walk(tree):
        documented = isinstance(node, (ast.FunctionDef, ast.ClassDef, *also_of))
        if documented and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)
