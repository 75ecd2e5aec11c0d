"""The one door: every table, matrix, column name and argument is checked and converted here.

Bad input raises `ValueError`. Importing this loads neither pandas nor Polars: a frame is
recognised only when its library is already loaded.
"""

from toolkit.inputs import limits
from toolkit.inputs.arguments import choice, flag, number, whole, worker_count
from toolkit.inputs.gaps import complete_rows
from toolkit.inputs.matrix import read_matrix
from toolkit.inputs.messages import listing, warn
from toolkit.inputs.moments import Standardised, standardise, standardise_tall
from toolkit.inputs.names import positions
from toolkit.inputs.new_rows import as_frame, read_new
from toolkit.inputs.pairwise import pairwise_correlations
from toolkit.inputs.rank import DEPENDENT, independent_columns, warn_of_dependence
from toolkit.inputs.reading import read_columns, read_table
from toolkit.inputs.repairs import drop_redundant, nearest_correlation, redundant_columns
from toolkit.inputs.rows import MISSING, Rows, read_weights, usable_rows
from toolkit.inputs.table import Table
from toolkit.inputs.target import read_target, read_with_target

__all__ = [
    "DEPENDENT",
    "MISSING",
    "Rows",
    "Standardised",
    "Table",
    "as_frame",
    "choice",
    "complete_rows",
    "drop_redundant",
    "flag",
    "independent_columns",
    "limits",
    "listing",
    "nearest_correlation",
    "number",
    "pairwise_correlations",
    "positions",
    "read_columns",
    "read_matrix",
    "read_new",
    "read_table",
    "read_target",
    "read_weights",
    "read_with_target",
    "redundant_columns",
    "standardise",
    "standardise_tall",
    "usable_rows",
    "warn",
    "warn_of_dependence",
    "whole",
    "worker_count",
]
