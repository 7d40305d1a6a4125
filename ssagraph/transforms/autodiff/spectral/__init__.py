"""Derivatives of matrix functions that a program computes through `eigh` or `svd`.

`V f(w) V.T` is smooth in the matrix `A`, though `V` is not where eigenvalues repeat: it turns at the rate
`E[k, i] / (w[i] - w[k])`, where `E = V.T dA V`. The chain rule divides by those gaps first, and multiplies
by `f(w[i]) - f(w[k])` later. This pass forms the quotient of the two, which stays finite, in one step.

An axis of a value that runs over the eigenvectors is a *leg*. Each value with legs gets a *twin*, whose
derivative is that of the value less the turning of the vectors along its legs. A sum over two legs of one
decomposition does not see that turning, so once no leg is left the twin's derivative is the value's own:

    x = V * f(w)          twin of x = held(V) * held(f(w)) + held(V) @ (E * held(divided differences of f))
    M = x @ V.T           M = surrogate(M, twin of x @ held(V).T)

The derivative that results is a program of the same kind, so the pass serves the second order too. Whatever
it cannot follow keeps the rule of the decomposition, which refuses the vectors of repeated values.
"""

from .tracking import tracked, with_matrix_functions

__all__ = ["tracked", "with_matrix_functions"]
