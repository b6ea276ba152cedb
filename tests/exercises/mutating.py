"""Small changes to an exercise's solution, one at a time."""

import ast
import copy
from itertools import pairwise

OPERATORS = {
    ast.Add: [ast.Sub],
    ast.Sub: [ast.Add],
    ast.Mult: [ast.Div, ast.Add],
    ast.Div: [ast.Mult],
    ast.FloorDiv: [ast.Mult],
    ast.Mod: [ast.FloorDiv],
    ast.Pow: [ast.Mult],
    ast.BitOr: [ast.BitAnd],
    ast.BitAnd: [ast.BitOr],
    ast.Or: [ast.And],
    ast.And: [ast.Or],
    ast.Lt: [ast.LtE, ast.Gt],
    ast.LtE: [ast.Lt, ast.GtE],
    ast.Gt: [ast.GtE, ast.Lt],
    ast.GtE: [ast.Gt, ast.LtE],
    ast.Eq: [ast.NotEq],
    ast.NotEq: [ast.Eq],
}
OPPOSITES = "sum mean, min max, amin amax, argmin argmax, minimum maximum, any all, std var"
RENAMED = {a: b for pair in map(str.split, OPPOSITES.split(",")) for a, b in (pair, pair[::-1])}
# Calls that are easily forgotten.
METHODS = {"detach", "abs", "sqrt", "square", "exp", "log", "clamp", "clip", "clone", "copy"}
FUNCTIONS = {"abs", "sqrt", "exp", "log", "ceil", "sort", "reversed", "rescale", "unrescale"}
# Calls whose arguments may come in any order.
SYMMETRIC = {"min", "max", "minimum", "maximum", "huber", "merge_moments"}
GUARD = 1e-7  # a smaller number only keeps a divisor or a gap from 0, and its size is of no account


def mutants(source):
    """Each mutant of a cell as (what was changed, its statements). Only the solution is touched."""
    tree, inside, lines = ast.parse(source), False, set()
    for number, line in enumerate(source.split("\n"), start=1):
        inside = "### BEGIN SOLUTION" in line or (inside and "### END SOLUTION" not in line)
        if inside:
            lines.add(number)
    unsigned = set(map(whose_sign_is_lost, ast.walk(tree)))
    for holder, key, node in list(places(tree)):
        if getattr(node, "lineno", None) in lines:
            for variant in variants(node, node in unsigned):
                holder[key] = variant
                yield describe(node, variant), tree.body
            holder[key] = node


def places(node):
    """Every node below this one, with the container and the key under which it is held."""
    for field, value in ast.iter_fields(node):
        held = [(value, at) for at in range(len(value))] if isinstance(value, list) else []
        for holder, key in held or [(vars(node), field)]:
            if isinstance(child := holder[key], ast.AST):
                yield holder, key, child
                yield from places(child)


def whose_sign_is_lost(node):
    """What a node takes the square or the size of, if it does."""
    match node:
        case ast.Call(ast.Attribute(operand, "abs" | "square"), []):
            return operand
        case ast.Call(ast.Attribute(_, "abs" | "square"), [operand]):
            return operand
        case ast.BinOp(operand, ast.Pow(), ast.Constant(2)):
            return operand
    return None


def variants(node, is_unsigned):
    match node:
        case ast.BinOp(left, op, right):
            yield from (changed(node, op=other()) for other in OPERATORS.get(type(op), ()))
            if isinstance(op, ast.Div) or (isinstance(op, ast.Sub) and not is_unsigned):
                yield changed(node, left=right, right=left)
        case ast.AugAssign(op=op) | ast.BoolOp(op=op):
            yield from (changed(node, op=other()) for other in OPERATORS.get(type(op), ()))
        case ast.Compare(ops=ops):
            for at, op in enumerate(ops):
                for other in OPERATORS.get(type(op), ()):
                    yield changed(node, ops=[*ops[:at], other(), *ops[at + 1 :]])
        case ast.keyword("dim" | "axis", value):
            yield changed(node, value=ast.Constant(int(ast.unparse(value) == "0")))
        case ast.keyword("min" | "max" as limit):
            yield changed(node, arg=RENAMED[limit])
        case ast.keyword("largest" | "descending", ast.Constant(value)):
            yield changed(node, value=ast.Constant(not value))
        case ast.UnaryOp(operand=operand) if not isinstance(operand, ast.Constant):
            yield operand
        case ast.IfExp(_, body, orelse):
            yield changed(node, body=orelse, orelse=body)
        case ast.With(items, body) if "no_grad" in ast.unparse(items[0]):
            yield ast.If(ast.Constant(True), body, [])
        case ast.Expr(ast.Call()):
            yield ast.Pass()
        case ast.Return(ast.Tuple([first, second, *rest])):
            yield ast.Return(ast.Tuple([second, first, *rest], ast.Load()))
        case ast.Slice() if ast.unparse(node) in ("1:", ":-1"):
            later = ast.Slice(lower=ast.Constant(1))
            yield later if node.upper else ast.Slice(upper=ast.Constant(-1))
        case ast.Call():
            yield from calls(node)
    yield from with_other_numbers(node)


def calls(node):
    function, arguments = node.func, node.args
    name = getattr(function, "attr", getattr(function, "id", ""))
    is_plain = isinstance(function, ast.Name)
    is_method = not is_plain and ast.unparse(function).rpartition(".")[0] not in ("np", "torch")
    if name in RENAMED and not (is_plain and name == "sum"):
        yield changed(node, func=changed(function, **{"id" if is_plain else "attr": RENAMED[name]}))
    if is_method and name in METHODS:
        yield function.value
    if not is_method and name in FUNCTIONS:
        yield arguments[0]
    for at, (first, second) in enumerate(pairwise(arguments)):
        if name not in SYMMETRIC and ast.dump(first) != ast.dump(second):
            yield changed(node, args=[*arguments[:at], second, first, *arguments[at + 2 :]])
    if name in ("cat", "stack") and isinstance(arguments[0], ast.List):
        backwards = changed(arguments[0], elts=arguments[0].elts[::-1])
        yield changed(node, args=[backwards, *arguments[1:]])


def with_other_numbers(node):
    """The node with one of its own numbers changed: a small whole one by 1, any other by half."""
    if isinstance(node, ast.UnaryOp) or getattr(node, "arg", "") in ("dim", "axis"):
        return
    for index, child in enumerate(ast.iter_child_nodes(node)):
        value = child.value if isinstance(child, ast.Constant) else None
        if type(value) in (int, float) and not 0 < value < GUARD:
            half = value // 2 if isinstance(value, int) else value / 2
            variant = copy.deepcopy(node)
            list(ast.iter_child_nodes(variant))[index].value = (
                value + 1 if value in range(10) else half
            )
            yield variant


def changed(node, **fields):
    variant = copy.copy(node)
    vars(variant).update(fields)
    return variant


def describe(node, variant):
    """The two versions' first lines, less the start and the end that long ones share."""
    old, new = (ast.unparse(each).split("\n")[0].split() for each in (node, variant))
    if len(" ".join(old)) > 60:
        for end in (0, -1):
            while min(len(old), len(new)) > 1 and old[end] == new[end]:
                del old[end], new[end]
    return f"{' '.join(old)} -> {' '.join(new)}"
