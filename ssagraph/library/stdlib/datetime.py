"""`datetime.now()` as a timer. Dates that are constants need no rule."""

from __future__ import annotations

import datetime
import functools
import operator
from typing import ClassVar

from ssagraph.trace.rules import Rule, implements
from ssagraph.trace.values.text import text

from ..run_time_objects import RunTimeObject, run_later


class Duration(RunTimeObject):
    kind = datetime.timedelta
    methods: ClassVar = {"total_seconds": float}
    attributes = dict.fromkeys(("days", "seconds", "microseconds"), int)


class Moment(RunTimeObject):
    kind = datetime.datetime
    methods: ClassVar = {"timestamp": float}
    attributes = dict.fromkeys(("year", "month", "day", "hour", "minute", "second", "microsecond"), int)

    def attribute(self, name: str) -> object:
        if name not in ("strftime", "isoformat", "ctime"):
            return super().attribute(name)
        return Rule(name, functools.partial(text, getattr(self.kind, name), self))

    def __sub__(self, other: object) -> object:
        return run_later(Duration, operator.sub, self, other) if isinstance(other, Moment) else self.refuse()


implements(datetime.datetime.now)(functools.partial(run_later, Moment, datetime.datetime.now))
