"""Random nests of branches, loops, handlers and jumps, run with helpers that unbind every dead variable."""

import random

import pytest

from transpile.plain import check


def expression(r, depth=2):
    if depth == 0 or r.random() < 0.35:
        return r.choice(["a", "b", "c", "n", "1", "2", "x[0]", "len(log) % 3"])
    forms = [
        "({} + {}) % 3",
        "note({})",
        "(2 // ({} or n))",
        "({} and {})",
        "({} or {})",
        "(not {})",
        "({} if {} else {})",
        "({} < {} <= {})",
        "sum([{} for a in range(2) if {}])",
        "sum({} for b in range(2))",
    ]
    return r.choice(forms).format(*(expression(r, depth - 1) for _ in range(3)))


def block(r, depth, in_loop):
    lines = []
    for _ in range(r.randint(1, 3)):
        name, value = r.choice("abc"), expression(r)
        if depth and r.random() < 0.12:
            lines += ["try:", *block(r, depth - 1, in_loop), "except ZeroDivisionError:"]
            lines += block(r, depth - 1, in_loop)
            lines += r.choice([[], ["else:", *block(r, 0, in_loop)], ["finally:", f"    note({name})"]])
        elif depth and r.random() < 0.5:
            loops = [f"for {name} in range({value}):", f"while note(len(log)) < 30 and {value}:"]
            head = r.choice([f"if {value}:", f"if {value}:", *loops])
            lines += [head, *block(r, depth - 1, in_loop or head in loops)]
            if r.random() < 0.4:
                lines += ["else:", *block(r, depth - 1, in_loop)]
        else:
            plain = [f"{name} = {value}", f"{name} += 1", f"note({value})", f"x[0], {name} = {value}, 1"]
            jumps = [f"return {value}", *(["break", "continue"] * 2 if in_loop else [])]
            lines.append(r.choice(plain * 3 + jumps))
    return ["    " + line for line in lines]


def program(seed):
    r = random.Random(seed)
    ending = r.choice(["", "    return a", "    return b, c, x"])
    return "\n".join(["def f(n):", "    a, b, c, x = 0, 1, n, [n]", *block(r, 3, False), ending, ""])


@pytest.mark.parametrize("seed", range(40))
def test_random_program(seed):
    check(program(seed), (0,), (1,), (2,))
