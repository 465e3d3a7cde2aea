"""Tables as people save them: CSV with any separator, TSV, xlsx or a bare list.

`read_table` finds the separator and the header, and keeps the cells as they were written, indexed by their line. A
`Table` then reads a column as numbers or as timestamps. What could be read in two ways is refused with its line.
"""

from tempo.tables.reading import read_rows, read_table
from tempo.tables.table import MOST_BYTES, Rows, Table, could_be_dates, words
from tempo.tables.workbooks import is_workbook

__all__ = ["MOST_BYTES", "Rows", "Table", "could_be_dates", "is_workbook", "read_rows", "read_table", "words"]
