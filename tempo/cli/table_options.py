"""The options that say how to read a table of durations."""

from typing import Annotated, Any

import typer


def option(text: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(help=text, metavar=metavar)


Column = Annotated[str | None, option("The durations, or the lower ends of intervals.")]
ObservedColumn = Annotated[str | None, option("1 where the duration ended. COLUMN=a,b lists other values that say so.")]
CensoredColumn = Annotated[str | None, option("1 where it was still running, or COLUMN=a,b.")]
AllObserved = Annotated[bool, typer.Option("--all-observed", help="No column marks censored rows.")]
WeightColumn = Annotated[str | None, option("How many times each row counts.")]
EntryColumn = Annotated[str | None, option("The age at which watching began.")]
UpperColumn = Annotated[str | None, option("The upper ends of intervals.")]
StartColumn = Annotated[str | None, option("When each duration started.")]
EndColumn = Annotated[str | None, option("When it ended; empty if still running.")]
AsOf = Annotated[str | None, option("Until when rows with no end were watched.", "DATE")]
TimeUnit = Annotated[str | None, option("The unit of the fit. Default for timestamps: hour.", "UNIT")]
DataUnit = Annotated[str | None, option("The unit of the file's numbers, if not in its header.", "UNIT")]
Decimal = Annotated[str | None, option("The decimal mark, where the file leaves a doubt.", ".|,")]
Dates = Annotated[str | None, option("The order of day and month, where in doubt.", "dmy|mdy")]
Sheet = Annotated[str | None, option("The sheet of a workbook.", "NAME")]
