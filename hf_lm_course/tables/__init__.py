"""Tables in and out: CSV, TSV, Excel, JSON Lines and Parquet, and the tables of Python's libraries.

One rule serves every command. A column's role comes from a known name or from a flag, never from its place under
an unknown header, and the command says which columns it used and which it left.

These readers stand in for those of `datasets` and pandas, which turn the text "NA" into a missing value and cannot
say on which line a file goes wrong.
"""

from .delimited import SEPARATORS
from .files import TABLES, WORKBOOKS, Table, table_in
from .numbers import is_number, read_numbers
from .objects import is_dataset, is_table, refuse_splits, rows_of
from .roles import ColumnChooser, MissingColumn, Role, read_columns, text_role
from .rows import Dialect, Line, Row, column_key
from .texts import Stimulus, checked_text, read_stimuli, stimuli_of, stream_stimuli, texts_of
from .writing import as_delimited, check_table_name, write_table

__all__ = [
    "SEPARATORS",
    "TABLES",
    "WORKBOOKS",
    "ColumnChooser",
    "Dialect",
    "Line",
    "MissingColumn",
    "Role",
    "Row",
    "Stimulus",
    "Table",
    "as_delimited",
    "check_table_name",
    "checked_text",
    "column_key",
    "is_dataset",
    "is_number",
    "is_table",
    "read_columns",
    "read_numbers",
    "read_stimuli",
    "refuse_splits",
    "rows_of",
    "stimuli_of",
    "stream_stimuli",
    "table_in",
    "text_role",
    "texts_of",
    "write_table",
]
