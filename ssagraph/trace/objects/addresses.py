"""The `id` of an object that traced code has made."""

from __future__ import annotations

from typing import NoReturn

from ssagraph.errors import CompileError


class Address(int):
    """It tells objects apart during a call. The number is the same on each call, so it must not be seen."""

    @classmethod
    def of(cls, stand_in: object) -> Address:
        return cls(id(stand_in) + 1)  # No object from outside has an odd one.

    def refuse(self, *_: object) -> NoReturn:
        raise CompileError(
            "the `id` or the default `hash` of an object that the function makes can only be compared, "
            "or be a key that stays inside",
            "Number the objects yourself.",
        )

    export = refuse


_ARITHMETIC = "add sub mul truediv floordiv mod divmod pow and or xor lshift rshift".split()  # noqa: SIM905
for _stem in (*_ARITHMETIC, *(f"r{stem}" for stem in _ARITHMETIC), "str", "repr", "format", "int", "float"):
    setattr(Address, f"__{_stem}__", Address.refuse)
