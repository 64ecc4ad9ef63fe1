"""Rules of the layout that no linter holds. Each finder is first shown a fault, so that it can fail."""

import ast
from collections import defaultdict
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import grimp

import icselect
from icselect.options import OUTCOMES

ROOT = Path(icselect.__file__).parent


@cache
def sources():
    return {
        path.relative_to(ROOT).as_posix(): ast.parse(path.read_text("utf-8")) for path in ROOT.rglob("*.py")
    }


def places(is_fault, trees):
    return sorted(
        f"{file}:{node.lineno}"
        for file, tree in trees.items()
        for node in ast.walk(tree)
        if is_fault(node, file)
    )


def each_line(*lines):
    return {f"{at}.py": ast.parse(line) for at, line in enumerate(lines)}


def circle(imports):
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_no_modules_import_each_other_in_a_circle():
    assert circle({"a": {"b"}, "b": {"c"}, "c": {"a"}})
    graph = grimp.build_graph("icselect", exclude_type_checking_imports=True, cache_dir=None)
    assert "icselect.data.files.opening" in graph.find_modules_directly_imported_by("icselect.data.table")
    assert circle({module: graph.find_modules_directly_imported_by(module) for module in graph.modules}) == []


def compares_an_outcome(node, file):
    if not isinstance(node, ast.Compare | ast.MatchValue):
        return False
    operands = [node.left, *node.comparators] if isinstance(node, ast.Compare) else [node.value]
    if ast.unparse(operands[0]).endswith("support"):  # `Family.define` calls a support "counts" too
        return False
    members = [member for operand in operands for member in getattr(operand, "elts", [operand])]
    names = {member.value for member in members if isinstance(member, ast.Constant)}
    return any(name in names and file != f"outcomes/{name}.py" for name in OUTCOMES)


def test_no_outcomes_name_is_compared_outside_its_file():
    faults = each_line("kind == 'counts'", "kind in ('binary', 'other')", "match kind:\n case 'severity': 0")
    assert len(places(compares_an_outcome, faults)) == 3
    assert places(compares_an_outcome, sources()) == []


def type_name(node):
    """That of a class, or of an alias: `Name: TypeAlias = ...`, or a capitalised name given a type."""
    match node:
        case ast.ClassDef(name=name):
            return name
        case ast.AnnAssign(target=ast.Name(id=name), annotation=ast.Name(id="TypeAlias")):
            return name
        case ast.Assign(value=ast.Call(func=ast.Name(id="TypeVar" | "ParamSpec"))):
            return None
        case ast.Assign(targets=[ast.Name(id=name)]) if name.lstrip("_")[:1].isupper() and not name.isupper():
            return name
    return None


def types_defined_twice(trees):
    files = defaultdict(set)
    for file, tree in trees.items():
        for name in filter(None, map(type_name, ast.walk(tree))):
            files[name.lstrip("_")].add(file)
    return {name: sorted(found) for name, found in files.items() if len(found) > 1}


def test_no_type_name_is_defined_twice():
    faults = each_line("class Part: 0", "_Part = list[int]", "Part: TypeAlias = int", "PART = 1")
    assert types_defined_twice(faults) == {"Part": ["0.py", "1.py", "2.py"]}
    assert types_defined_twice(sources()) == {}


def is_text_or_list(node):
    text = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return text or isinstance(node, ast.JoinedStr | ast.List | ast.Tuple)


def is_wording(node):
    """Words are multiplied, other than by a length, only to leave them out."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
    return any(map(str.isalpha, "".join(texts)))


def is_condition(node):
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.Call(func=ast.Name(id="int"), args=[inner]):
            return is_condition(inner)
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name in ("bool", "any", "all", "isinstance", "hasattr", "startswith", "endswith")
    return False


def is_empty(node):
    return ast.unparse(node) in ("()", "[]", "{}", "''")


def hides_an_if(node, file):
    match node:
        case ast.BinOp(op=ast.Mult(), left=left, right=right):
            pairs = [(left, right), (right, left)]
            return any(
                (is_wording(a) and not ast.unparse(b).startswith("len("))
                or (is_text_or_list(a) and is_condition(b))
                for a, b in pairs
            )
        case ast.For(iter=ast.IfExp(body=body, orelse=otherwise)):
            return is_empty(body) or is_empty(otherwise)
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return any(hides_an_if(ast.For(iter=loop.iter), file) for loop in node.generators)
    return False


def test_no_if_is_hidden_in_a_product_or_a_loop():
    faults = each_line(
        "'s' * plural", "bool(a) * [a]", "for x in a if b else (): 0", "[x for x in (a if b else [])]"
    )
    assert len(places(hides_an_if, faults)) == 4
    assert places(hides_an_if, sources()) == []
