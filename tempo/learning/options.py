"""How to read a log."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from tempo.arrays import Floats
from tempo.errors import InputError, suggest
from tempo.fitting.reading import Reading as ValueReading
from tempo.learning.events import SHORTEST_DELAY
from tempo.units import SECONDS_IN, unit_named


@dataclass(frozen=True)
class Reading(ValueReading):
    """How to read a log, where it does not say so itself. These are options of `tempo.learn`.

    `earlier` is how the log was read from which an automaton was learned.
    """

    format: str | None = None
    case_column: str | None = None
    activity_column: str | None = None
    time_column: str | None = None
    delay_column: str | None = None
    time_zone: str | None = None
    sheet: str | None = None
    earlier: "Reading | None" = None

    def like_earlier(self, names: Collection[str]) -> "Reading":
        """Fill in the options of the earlier log, if this one has the columns that it used. Strings have none."""
        earlier = self.earlier or Reading()
        timing = earlier.time_column or earlier.delay_column
        used = {earlier.case_column, earlier.activity_column, timing} - {None}
        if not used <= set(names) or (names and not used):
            return self
        options, given = ["case_column", "activity_column"], self.time_column or self.delay_column
        if given in (None, timing):
            options += ["data_unit", "time_zone", *(() if given else ("time_column", "delay_column"))]
        return replace(self, **{option: getattr(self, option) or getattr(earlier, option) for option in options})

    def converted(self, delays: Floats, unit: str | None) -> tuple[Floats, str | None]:
        """Delays in the unit that is wanted, and that unit. Numbers of no known unit are taken to have it."""
        delays = np.where(delays < SHORTEST_DELAY, 0, delays)
        own, wanted = unit_named(unit or ""), unit_named(self.time_unit or "")
        if own is None or not self.time_unit:
            return delays, own or wanted or self.time_unit
        if wanted is None:
            raise InputError(f"{own.title()}s cannot be converted to '{self.time_unit}'", suggest("", SECONDS_IN))
        return delays * SECONDS_IN[own] / SECONDS_IN[wanted], wanted
