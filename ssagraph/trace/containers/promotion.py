"""Decides when a plain container is better off growing, and when it has to be plain again."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.ir import Value, is_literal, same
from ssagraph.ops.control import NO_LIMIT
from ssagraph.trace.arrays.handles import Choice, Scalar, TracedSequence
from ssagraph.trace.flow.mismatches import GiveUpReason
from ssagraph.trace.objects.containers import Site
from ssagraph.trace.state.context import Construct, Retry, current_trace
from ssagraph.trace.state.hints import Hints
from ssagraph.trace.state.known import depends_on_data, loops_behind
from ssagraph.trace.values.forms import Mismatch
from ssagraph.trace.values.operands import is_integer
from ssagraph.trace.values.parts import DICTS

from .growing import CLASSES, Growing
from .lists import GrowingList
from .plans import Plan, Trait, plan_at, site_of
from .tables import KINDS, Table
from .templates import SHORT, Arrays, Numbers, Record, inside, nodes

# The values under so few keys, such as the layers of a network, are often unlike and better off as variables.
_MOST_UNROLLED = 16
# Of a table that is filled entry by entry while tracing.
_MOST_ROWS = 32


def as_planned(plain: Any, site: Hashable) -> Any:
    """A new container, or the growing one that an earlier attempt asked for at this site."""
    trace = current_trace()
    site = Site(site, type(plain))
    if not (plan := trace.hints.growing.get(site)):
        trace.container_sites[id(plain)] = site
        return plain
    growing = CLASSES[plan.kind].create(site, plan)
    if isinstance(growing, Table) and hasattr(plain, "default_factory"):
        growing.note_factory(plain.default_factory)
    growing.load(plain)
    plain.clear()  # Nothing else holds it, and it should keep no array alive.
    return growing


def as_growing(plain: Any) -> Any:
    """A new container that is sure to need a plan, which saves the attempt that would find so."""
    trace = current_trace()
    trace.hints.growing.setdefault(Site(trace.site(), type(plain)), Plan(type(plain)))
    trace.note_birth(plain)
    return as_planned(plain, trace.site())


def growing_list(purpose: str) -> GrowingList | None:
    """An empty one, unless the one that is made here has given up."""
    site = current_trace().site(), purpose
    with contextlib.suppress(Mismatch):
        return GrowingList.create(site, plan_at(site, list))
    return None


def has_plan(purpose: str) -> bool:
    """Whether an earlier attempt has asked for that `growing_list`."""
    trace = current_trace()
    return (trace.site(), purpose) in trace.hints.growing


def ask_for_list(purpose: str) -> None:
    """Start the trace again, unless it `has_plan`."""
    if not has_plan(purpose):
        plan_at((current_trace().site(), purpose), list)
        raise Retry


def grow(plain: object) -> None:
    """Start the trace again with a growing container in its place, unless that has been tried."""
    plans, site = current_trace().hints.growing, site_of(plain)
    if site is not None and site not in plans:
        plans[site] = Plan(type(plain))
        raise Retry


def before_resize(plain: object) -> None:
    """Call before items are added or removed. Constant keys are often settled by unrolling a little."""
    trace = current_trace()
    if type(plain) is list:
        _grow_with_others(plain)
    elif trace.is_carried(plain):
        trace.note_last_resort(plain, type(plain))


class _Survey:
    """One pass over the body of a loop, to find all the lists that must grow in it. Then it is undone."""

    def __init__(self) -> None:
        self._trace = current_trace()
        self._unrolled = dict(self._trace.hints.unrolled)
        # By id: each list, with what it held and where it was made.
        self.lists: dict[int, tuple[list[object], list[object], Construct | None]] = {}

    def allow_change(self, plain: list[object]) -> None:
        self.lists.setdefault(id(plain), (plain, plain.copy(), self._trace.birth_of(plain)))
        self._trace.note_birth(plain)

    def __call__(self) -> NoReturn:
        hints = self._trace.hints
        hints.unrolled = self._unrolled
        for plain, items, birth in self.lists.values():
            plain[:] = items
            self._trace.note_birth(plain, birth)
            hints.growing.setdefault(site_of(plain), Plan(list))
        raise Retry


def _grow_with_others(plain: list[object]) -> None:
    """Like `grow`, if a change must be carried. In a loop, the rest of the body is first seen for more."""
    trace, site = current_trace(), site_of(plain)
    survey = next((x.start_again for x in trace.open if isinstance(x.start_again, _Survey)), None)
    is_due = trace.is_carried(plain) and site is not None and site not in trace.hints.growing
    if survey is None and is_due:
        loop = next((x for x in trace.open if x.site is not None and not trace.is_born_in(plain, x)), None)
        # A lenient trace would take what goes wrong in that pass for rare cases.
        if loop is None or trace.foresight.is_lenient:
            return grow(plain)
        survey = loop.start_again = _Survey()
    if survey and (is_due or id(plain) in survey.lists):
        survey.allow_change(plain)


def before_index(plain: object, key: object) -> None:
    """A run-time index into a long list of numbers would unroll its loop, and a slice by data be refused."""
    if type(plain) is list and isinstance(key, slice):
        bounds = [x.stored for x in (key.start, key.stop, key.step) if isinstance(x, Scalar)]
        if any(isinstance(x, Value) and depends_on_data(x) for x in bounds):
            current_trace().note_last_resort(plain, list)
    if type(plain) is list and isinstance(key, Scalar) and any(type(item) in CLASSES for item in plain[:1]):
        # A branch for each item gives a copy of it, which cannot be changed.
        _unroll_filling(plain, key)
        current_trace().note_last_resort(plain, list)
    if type(plain) is list and isinstance(key, Scalar) and len(plain) > SHORT:
        if all(is_literal(item) or isinstance(item, Scalar) for item in plain):
            before_resize(plain)


def _unroll_filling(table: list[Any], key: Scalar) -> None:
    """Peel the `while` that goes over the rows of a table of Nones, as a `for` over them would be unrolled.

    Otherwise each entry would be carried with a tag, through a branch for each row.
    """
    is_unfilled = type(table[-1]) is list and any(item is None for item in table[-1])
    if not (is_unfilled and len(table) <= _MOST_ROWS and isinstance(key.stored, Value)):
        return
    trace, behind = current_trace(), loops_behind(key.stored)
    limits = {x.site: x.scope.region.params[0].limit for x in trace.loops}
    uncounted = [site for site in behind if same(limits[site], NO_LIMIT)]
    reason = CompileError("this loop fills a list of lists that hold None", "Use an array.")
    with contextlib.suppress(CompileError):
        trace.unroll(uncounted, reason, len(table))


def before_method(plain: Any, name: str, args: Sequence[Any]) -> None:
    """Call before a method or an operator changes something that may be a plain container."""
    if type(plain) not in CLASSES or name in ("reverse", "sort"):
        return
    takes_many = bool(args) and name in ("extend", "__iadd__", "__ior__", "__iand__", "__isub__", "__ixor__")
    if (
        args
        and isinstance(args[-1], TracedSequence)
        and (takes_many or (type(plain), name) == (list, "__setitem__"))
    ):
        grow(plain)
        if isinstance(args[-1], Growing):
            args[-1].give_up(f"adding its items to a {type(plain).__name__} that cannot grow")
    if name == "__setitem__" and type(plain) is list:
        current_trace().note_last_resort(plain, list)  # A slice is often given as many items as it had.
    elif not (takes_many and type(args[-1]) in (list, tuple) and not args[-1]):
        before_resize(plain)


def before_search(plain: Any, key: object) -> None:
    """Call before `key in plain`, which would otherwise compare it with each key."""
    if type(plain) in KINDS and len(plain) > SHORT and varies(key):
        grow(plain)


@contextlib.contextmanager
def with_hash_of(plain: Any, key: object, *, is_read: bool = False) -> Iterator[None]:
    """For the use of a key in what may be a plain dict or set, which grows if only a run knows the key."""
    is_needed = type(plain) in KINDS and varies(key)
    if is_needed and not _has_few_cases(plain, key, is_read=is_read):
        grow(plain)
    try:
        yield
    except CompileError as error:
        raise (why_plain(plain, error) if is_needed else error) from None


def why_plain(plain: object, otherwise: CompileError) -> CompileError:
    reason = current_trace().hints.growing.get(site_of(plain))
    return reason.refusal() if isinstance(reason, GiveUpReason) else otherwise


def varies(key: object) -> bool:
    """Whether a key would still be unknown with the integer inputs pinned, and short loops unrolled."""
    operands = [
        x.tag if isinstance(x, Choice) else x.stored for x in inside(key) if isinstance(x, (Choice, Scalar))
    ]
    values = [x for x in operands if isinstance(x, Value)]
    sites = {site for value in values for site in loops_behind(value)}
    counts: list[Any] = [
        loop.scope.region.params[0].limit for loop in current_trace().open if loop.site in sites
    ]
    is_short = all(isinstance(count, int) for count in counts) and math.prod(counts) <= _MOST_UNROLLED
    return not is_short or any(map(depends_on_data, values))


def after_unrolling(hints: Hints) -> None:
    """The keys that made a dict grow may be constants now."""
    for site, plan in list(hints.growing.items()):
        if (
            plan
            and plan.kind is not list
            and Trait.POOLED not in plan.traits
            and site not in hints.last_resorts
        ):
            del hints.growing[site]


def try_last_resorts(hints: Hints) -> bool:
    """After a refusal: let the containers grow that differed between paths. Returns whether any did."""
    untried = {site: kind for site, kind in hints.last_resorts.items() if site not in hints.growing}
    for site, kind in untried.items():
        hints.growing[site] = Plan(kind, traits=set() if kind in CLASSES else {Trait.POOLED})
        hints.unrolled.clear()  # That was tried for their sake.
    return bool(untried)


def retreat(hints: Hints) -> bool:
    """After a refusal: what a growing container cannot follow, a plain one in an unrolled loop may.

    Simple lists are the last to go. Returns whether any container went.
    """
    plans = {site: plan for site, plan in hints.growing.items() if plan}
    hints.growing.update(
        dict.fromkeys([site for site, plan in plans.items() if not _is_simple(plan)] or plans)
    )
    return bool(plans)


def _has_few_cases(plain: Any, key: object, *, is_read: bool) -> bool:
    """Whether a subscript had better have a branch for each key, which leaves the values what they are."""
    if isinstance(key, Choice) and type(plain) in DICTS:
        return not key.value and all(label in plain for label in key.labels.values())
    if not is_read or type(plain) is not dict or not 0 < len(plain) <= SHORT:
        return False
    if any(type(value) in CLASSES or isinstance(value, Growing) for value in plain.values()):
        return False
    is_data = isinstance(key, Scalar) and is_integer(key) and depends_on_data(key.stored)
    return is_data and all(type(k) is int for k in plain)


def _is_simple(plan: Plan) -> bool:
    return (plan.kind, plan.traits, plan.written) == (list, set(), set()) and all(
        isinstance(node, Numbers)
        or (isinstance(node, Arrays) and not node.is_ragged)
        or (isinstance(node, Record) and issubclass(node.kind, (tuple, dict)))
        for node in nodes(plan.templates.get("items"))
    )
