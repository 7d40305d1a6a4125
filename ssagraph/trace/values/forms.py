"""Abstract values for join points: after a branch, or at the head of a loop.

A form is what is known of a variable on every path. The join of two forms keeps what they agree on.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum
from types import BuiltinFunctionType
from typing import Any, ClassVar, TypeAlias

import numpy as np

from ssagraph.errors import Case, CompileError, trap_for
from ssagraph.ir import BOOL, INT, Operand, Size, Type, Value, is_literal, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import check
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import NO_LABEL, SCALAR_TYPES, Array, Boxed, Choice, Scalar, Variant
from ssagraph.trace.objects.containers import Storage, TracedContainer
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.objects.signatures import is_masked_constant, is_value
from ssagraph.trace.objects.standins import Function, Instance, TracedText
from ssagraph.trace.objects.typing import DType
from ssagraph.trace.state.context import current_trace

from .operands import mixes_signs
from .parts import carried_parts, is_mutable, kind_of

# A float64 holds every integer up to this.
MOST_EXACT = 2**53
# Once a run has met this, integers and floats meet only as the cases of a `Variant`.
LARGE_INTEGER = Case((), "an integer that no float holds")
# A loop that builds ever new strings has to be unrolled.
MOST_LABELS = 32
_ONE_TYPE = "Give it one dtype and rank"
_ONE_OBJECT = "Give it the same object"


class Absent(Enum):
    # A variable that has not been assigned, and that must not be read.
    UNBOUND = "unbound"
    # A variable that nothing will read on this path.
    UNSET = "unset"


class Mismatch(Exception):
    """Two forms have no join: no one value of a program can represent both."""

    def __init__(self, difference: str = "", remedy: str = "Give it one kind of value") -> None:
        super().__init__(difference)
        self.remedy = remedy
        # The variable or the place that holds them, once that is known.
        self.holder: Hashable = None

    @property
    def is_of_numbers(self) -> bool:
        """Whether both are scalars or arrays, which differ in dtype or rank."""
        return self.remedy == _ONE_TYPE

    @property
    def is_of_objects(self) -> bool:
        """Whether one is an object that cannot be taken apart."""
        return self.remedy == _ONE_OBJECT


@dataclass(frozen=True, eq=False)
class Fixed:
    """The same thing on every path."""

    thing: object


@dataclass(frozen=True)
class ScalarForm:
    types: frozenset[Type]
    maybe_unbound: bool

    @property
    def storage(self) -> Type:
        if len(self.types) == 1:
            return next(iter(self.types))
        if mixes_signs(self.types):
            return Type(np.dtype(np.uint64))
        return Type(np.result_type(*[type_.dtype for type_ in self.types]))

    def stored(self, scalar: Scalar) -> Operand:
        """A scalar of one of the types, in the type that holds them all."""
        value, storage = scalar.stored, self.storage
        if type_of(value).dtype.kind in "iu" and type_of(value).dtype.itemsize == 8:
            if storage.dtype.kind in "fc":
                cause = "an integer too large for a float meets a float in one variable. Give it one type."
                is_exact = cast(_is_exact_as_float(value), to=BOOL)
                check(is_exact, error=trap_for(LARGE_INTEGER, CompileError(cause)))
            elif type(value) is int:
                np.int64(value)  # Raises OverflowError past 64 bits.
        return cast(value, to=storage)


@dataclass(frozen=True)
class ArrayForm:
    dtype: DType
    # None for a size that varies.
    shape: tuple[Size | None, ...]
    is_contiguous: bool
    writable: bool | None
    maybe_unbound: bool


@dataclass(frozen=True)
class TextForm:
    """A string that a run formats at one of these sites. It crosses a junction as an array of bytes."""

    sites: frozenset[Hashable]
    dtype: ClassVar[DType] = np.dtype(np.uint8)
    shape: ClassVar[tuple[None]] = (None,)
    maybe_unbound: ClassVar[bool] = False


@dataclass(frozen=True)
class Container:
    kind: type
    items: tuple[tuple[Hashable, Form], ...]


@dataclass(frozen=True, eq=False)
class ChoiceForm:
    labels: dict[int, object]
    value: Form

    @property
    def has_value(self) -> bool:
        return not (isinstance(self.value, Fixed) and self.value.thing is Absent.UNSET)


@dataclass(frozen=True, eq=False)
class VariantForm:
    # By the tag that `as_variant` gives.
    cases: dict[int, Form]


Form: TypeAlias = Fixed | ScalarForm | ArrayForm | TextForm | Container | ChoiceForm | VariantForm


def join(
    a: Form,
    b: Form,
    *,
    may_mix_signs: bool = True,
    keeps_identity: Callable[[object], bool] = lambda _: False,
) -> Form:
    """The narrowest form that covers both. It is `a` itself, or equal to it, if `a` covers `b`.

    Unless it `may_mix_signs`, a uint64 is joined with a signed integer only in a form that has both already.
    A container is taken apart, unless it `keeps_identity`: then it is a case of a choice.
    """
    if isinstance(a, Fixed) and isinstance(b, Fixed) and _identical(a.thing, b.thing):
        return a
    for form, other in ((a, b), (b, a)):
        if isinstance(other, Fixed) and isinstance(other.thing, Absent):
            return _detach(form, other.thing)
    a, b = (_labelled(x.thing) if isinstance(x, Fixed) and keeps_identity(x.thing) else x for x in (a, b))
    _pool_containers(a, b)
    may_mix_signs &= not any(_is_beyond_int64(form) for form in (a, b))
    join_parts = functools.partial(join, may_mix_signs=may_mix_signs, keeps_identity=keeps_identity)
    match _open(a), _open(b):
        case (a, b) if any(isinstance(form, ChoiceForm) or _is_label(form) for form in (a, b)):
            first, second = _as_choice(a), _as_choice(b)
            if len(labels := first.labels | second.labels) > MOST_LABELS:
                raise Mismatch(f"any of more than {MOST_LABELS} constants", "Give it a number")
            if not all(keeps_identity(label) for label in labels.values() if is_mutable(label)):
                raise Mismatch("any of several objects, some of them new", "Give it one object")
            return ChoiceForm(labels, join_parts(first.value, second.value))
        case ScalarForm() as a, ScalarForm() as b if _can_share(a.types, b.types, may_mix_signs):
            return ScalarForm(a.types | b.types, a.maybe_unbound or b.maybe_unbound)
        case ArrayForm() as a, ArrayForm() as b if (a.dtype, len(a.shape)) == (b.dtype, len(b.shape)):
            return ArrayForm(
                a.dtype,
                tuple(m if m == n else None for m, n in zip(a.shape, b.shape, strict=True)),
                a.is_contiguous and b.is_contiguous,
                a.writable if a.writable == b.writable else None,
                a.maybe_unbound or b.maybe_unbound,
            )
        case TextForm() as a, TextForm() as b:
            return TextForm(a.sites | b.sites)
        case a, b if _can_vary(a, b):
            ours, theirs, unset = _variant_cases(a), _variant_cases(b), Fixed(Absent.UNSET)
            tags = sorted(ours | theirs)
            return VariantForm({k: join_parts(ours.get(k, unset), theirs.get(k, unset)) for k in tags})
        case Container() as a, Container() as b if a.kind is b.kind and _keys(a) == _keys(b):
            pairs = zip(a.items, b.items, strict=True)
            items = [(key, join_parts(x, y)) for (key, x), (_, y) in pairs]
            return Container(a.kind, tuple(items))
        case a, b:
            raise Mismatch(f"{_describe(a)} on one path and {_describe(b)} on another", _remedy(a, b))
    raise AssertionError


def adapt(earlier: Form, form: Form) -> Form:
    """`form` widened as `earlier` was in a previous pass over the same loop, whose values are gone."""
    opened = _open(form)
    match earlier, opened:
        case Fixed() | VariantForm(), _:
            return form
        case ChoiceForm(), ChoiceForm():
            labels = {
                tag: label for tag, label in earlier.labels.items() if label is None or type(label) is str
            }
            return ChoiceForm(labels | opened.labels, adapt(earlier.value, opened.value))
        case ChoiceForm(), _ if not _is_lasting(earlier):
            return form
        case Container(), Container() if _keys(earlier) == _keys(opened):
            pairs = zip(earlier.items, opened.items, strict=True)
            return replace(opened, items=tuple((key, adapt(x, y)) for (key, x), (_, y) in pairs))
        case ArrayForm(), ArrayForm() if len(earlier.shape) == len(opened.shape):
            pairs_of_sizes = zip(earlier.shape, opened.shape, strict=True)
            earlier = replace(earlier, shape=tuple(old and new for old, new in pairs_of_sizes))
    try:
        return form if isinstance(earlier, Container) else join(earlier, form)
    except Mismatch:
        return form


def _is_lasting(form: Form) -> bool:
    """Whether it refers to nothing that a pass over a loop has made."""
    match form:
        case Fixed():
            return is_literal(form.thing) or form.thing is None or isinstance(form.thing, (str, Absent))
        case ArrayForm():
            return not any(isinstance(size, Value) for size in form.shape)
        case Container():
            return all(_is_lasting(item) for _, item in form.items)
        case ChoiceForm():
            return all(map(_is_lasting, (form.value, *map(Fixed, form.labels.values()))))
    return isinstance(form, (ScalarForm, TextForm))


def as_case(constant: object) -> Choice:
    """The choice that is always this constant, and so can meet a value of any kind."""
    tag = current_trace().tag_of(constant)
    return Choice(tag, {tag: constant})


def as_choice(thing: object, labels: Iterable[object] = ()) -> tuple[Operand, object]:
    """The tag and the value that `thing` has as a case of a choice, among whose `labels` it may be."""
    if thing is Absent.UNBOUND and any(label is NO_LABEL for label in labels):
        thing = NO_LABEL
    if any(thing is label for label in labels):
        return current_trace().tag_of(thing), Absent.UNSET
    if isinstance(thing, Choice) and not isinstance(thing, Variant):
        return thing.tag, next(iter(thing.value), Absent.UNSET)
    return (current_trace().tag_of(thing), Absent.UNSET) if _is_label(Fixed(thing)) else (0, thing)


def _storage(form: Form) -> Storage | None:
    """That of a growing container."""
    if isinstance(form, Container) and issubclass(form.kind, TracedContainer):
        form = form.items[0][1]
        return form.thing if isinstance(form, Fixed) and isinstance(form.thing, Storage) else None
    return form.thing.storage if isinstance(form, Fixed) and isinstance(form.thing, TracedContainer) else None


def _pool_containers(a: Form, b: Form) -> None:
    """Data can choose between a growing container and another only if they are in one pool."""
    if isinstance(a, Fixed) and isinstance(b, Fixed):
        x: Any = a.thing
        y: Any = b.thing
        if type(x) is type(y) in (list, set, dict) and (type(x) is set or len(x) != len(y)):
            for plain in (x, y):
                current_trace().note_last_resort(plain, type(plain))
    for form, other in ((a, b), (b, a)):
        if (storage := _storage(form)) and not isinstance(_open(other), ChoiceForm) and not _is_label(other):
            storage.share_with(_storage(other) or (other.thing if isinstance(other, Fixed) else None))


def as_variant(thing: object) -> tuple[Operand, Mapping[int, object]]:
    """The tag that `thing` has as a variant, and by tag what it may be."""
    if isinstance(thing, Variant):
        return thing.tag, thing.labels
    if isinstance(thing, Absent):
        return 0, {}
    (tag,) = _variant_cases(_open(Fixed(thing)))
    return tag, {tag: thing}


def _variant_cases(form: Form) -> dict[int, Form]:
    """Scalars have the tag 0, or -1 if kept apart from floats. Arrays have one for each dtype and rank."""
    if isinstance(form, ScalarForm) and _may_be_large(form.types):
        return {-1: form}
    if isinstance(form, ArrayForm):
        return {len(SCALAR_TYPES) * len(form.shape) + SCALAR_TYPES.index(Type(form.dtype)): form}
    return form.cases if isinstance(form, VariantForm) else {0: form}


def _can_vary(a: Form, b: Form) -> bool:
    if not all(isinstance(form, (ScalarForm, ArrayForm, VariantForm)) for form in (a, b)):
        return False
    if isinstance(a, VariantForm) or isinstance(b, VariantForm):
        return True
    return _variant_cases(a).keys() != _variant_cases(b).keys() and current_trace().traps.joins_variants


def _is_label(form: Form) -> bool:
    if not isinstance(form, Fixed) or isinstance(form.thing, (Absent, Instance, Choice)):
        return False
    thing = form.thing
    return (
        thing is None
        or is_masked_constant(thing)
        or is_value(thing)
        or isinstance(thing, (str, Enum, Function, np.ufunc, BuiltinFunctionType))
    )


def _as_choice(form: Form) -> ChoiceForm:
    if isinstance(form, ChoiceForm):
        return form
    if isinstance(form, Fixed) and form.thing is MISSING:
        raise Mismatch("set on one path only", "Set it")
    if isinstance(form, Fixed) and _is_label(form):
        return _labelled(form.thing)
    return ChoiceForm({}, form)


def _labelled(thing: object) -> ChoiceForm:
    return ChoiceForm({current_trace().tag_of(thing): thing}, Fixed(Absent.UNSET))


def _open(form: Form) -> Form:
    """Widen a `Fixed` form to the narrowest scalar, array, choice or container form, if there is one."""
    if not isinstance(form, Fixed):
        return form
    thing = form.thing
    if is_literal(thing):
        return ScalarForm(frozenset([type_of(thing)]), maybe_unbound=False)
    if isinstance(thing, Scalar):
        return ScalarForm(thing.types, thing.bound is not True)
    if isinstance(thing, Array):
        dtype, shape, _ = thing.type
        is_contiguous = layout.is_contiguous(shape, thing.layout)
        return ArrayForm(dtype, shape, is_contiguous, thing.writable, thing.bound is not True)
    if isinstance(thing, TracedText):
        return TextForm(thing.sites)
    if isinstance(thing, Variant):
        return VariantForm({tag: Fixed(case) for tag, case in thing.labels.items()})
    if isinstance(thing, Choice):
        return ChoiceForm(dict(thing.labels), Fixed(as_choice(thing)[1]))
    items, kind = carried_parts(thing), type(thing) if isinstance(thing, TracedContainer) else kind_of(thing)
    return form if items is None else Container(kind, tuple((k, Fixed(x)) for k, x in items.items()))


def _detach(form: Form, absent: Absent) -> Form:
    """The form of something that exists on some paths only, and so can refer to nothing inside them."""
    if isinstance(form, Fixed) and isinstance(form.thing, Absent):
        return form if form.thing is Absent.UNBOUND else Fixed(absent)
    if isinstance(form, Fixed) and is_literal(form.thing) and absent is Absent.UNSET:
        return form
    if isinstance(form, Fixed) and isinstance(form.thing, Storage):
        return form
    if (storage := _storage(form)) and (absent is Absent.UNBOUND or not storage.is_alive):
        storage.share_with(storage)
    form = _open(form)
    if isinstance(form, Container):
        return replace(form, items=tuple((key, _detach(item, absent)) for key, item in form.items))
    if isinstance(form, VariantForm):
        return VariantForm({tag: _detach(case, absent) for tag, case in form.cases.items()})
    # Unrolling or peeling a loop gives a better program, where it can assign the variable.
    is_choice = isinstance(form, (ChoiceForm, TextForm)) or _is_label(form)
    if is_choice and absent is Absent.UNBOUND and current_trace().foresight.is_lenient:
        form = _as_choice(form)
        return ChoiceForm(form.labels | _labelled(NO_LABEL).labels, _detach(form.value, Absent.UNSET))
    if isinstance(form, ChoiceForm) and absent is Absent.UNSET:
        return replace(form, value=_detach(form.value, absent))
    if isinstance(form, (Fixed, ChoiceForm, TextForm)):
        if absent is Absent.UNBOUND:
            raise Mismatch(f"{_describe(form)} on one path and unassigned on another", "Assign it")
        return form
    if isinstance(form, ArrayForm):
        form = replace(form, shape=tuple(None if isinstance(size, Value) else size for size in form.shape))
    return replace(form, maybe_unbound=form.maybe_unbound or absent is Absent.UNBOUND)


def _identical(a: object, b: object) -> bool:
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return same((a.stored, a.tag, a.bound), (b.stored, b.tag, b.bound))
    if isinstance(a, Boxed) and isinstance(b, Boxed):
        return a.handle is b.handle
    return same(a, b) if is_literal(a) else isinstance(a, (str, range, np.dtype)) and a == b


def _is_exact_as_float(x: Operand) -> Operand:
    if type_of(x).dtype.kind == "u" or is_literal(x):
        return abs(int(x)) <= MOST_EXACT if is_literal(x) else ew.less_equal(x, MOST_EXACT)
    whole = cast(x, to=INT)
    return ew.logical_and(sizes.is_at_most(-MOST_EXACT, whole), sizes.is_at_most(whole, MOST_EXACT))


def _is_beyond_int64(form: Form) -> bool:
    return isinstance(form, Fixed) and type(form.thing) is int and form.thing > sizes.INT_MAX


def _may_be_large(types: frozenset[Type]) -> bool:
    is_foreseen = LARGE_INTEGER in current_trace().foresight.cases
    return is_foreseen and any(x.dtype.kind in "iu" and x.dtype.itemsize == 8 for x in types)


def _can_share(a: frozenset[Type], b: frozenset[Type], may_mix_signs: bool) -> bool:
    """Whether one operand can hold scalars of all these types."""
    if _may_be_large(a | b) and any(type_.dtype.kind in "fc" for type_ in a | b):
        return False
    if not mixes_signs(a | b):
        return True
    are_whole = all(type_.dtype.kind in "biu" for type_ in a | b)
    return are_whole and (may_mix_signs or mixes_signs(a) or mixes_signs(b))


def _keys(container: Container) -> list[Hashable]:
    return [key for key, _ in container.items]


def _remedy(a: Form, b: Form) -> str:
    match a, b:
        case Container(), Container() if a.kind is b.kind:
            return "Give it the same length" if issubclass(a.kind, (list, tuple)) else "Give it the same keys"
        case ScalarForm() | ArrayForm(), ScalarForm() | ArrayForm():
            return _ONE_TYPE
        case (Fixed(Instance()), _) | (_, Fixed(Instance())):
            return _ONE_OBJECT
    return "Give it one kind of value"


def _describe(form: Form) -> str:
    match form:
        case ScalarForm():
            return f"a scalar of type {form.storage}"
        case ArrayForm():
            return f"a {len(form.shape)}-dimensional {form.dtype} array"
        case TextForm():
            return "a str"
        case ChoiceForm() | VariantForm():
            return "one of several objects"
        case Container():
            return f"a {form.kind.__name__} of {len(form.items)}"
    # The text of anything else may need the values that it holds.
    is_plain = (
        form.thing is None or form.thing is MISSING or isinstance(form.thing, (str, Enum, type, np.dtype))
    )
    return f"{form.thing!r:.40}" if is_plain else f"a {kind_of(form.thing).__name__}"
