"""Every problem, by name."""

from benchmarks.adjoints import bundle, lstm, mixture, pairs, rk4, stencil

PROBLEMS = {module.PROBLEM.name: module.PROBLEM for module in (mixture, lstm, bundle, rk4, stencil, pairs)}
