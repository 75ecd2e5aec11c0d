"""The stated limits. Each is checked before the memory that it guards is allocated."""

MAX_COLUMNS = 100_000
"""Columns of a table."""

MAX_SQUARE = 10_000
"""Columns of a job that forms a p x p matrix, which then takes 800 MB."""

MAX_TOP = 10_000
"""Subsets kept for each size."""

MAX_WORKERS = 1_024
"""Threads of one call."""

MAX_FILE_BYTES = 256 * 2**20
"""Size of a saved file."""

MAX_MAGNITUDE = 1e150
"""Size of a number in a table: beyond it sums of squares overflow, and below its inverse they
vanish."""


def check_columns(count: int, name: str) -> None:
    """Refuse a table that is too wide for any job."""
    if count > MAX_COLUMNS:
        raise ValueError(
            f"{name} has {count:,} columns and the limit is {MAX_COLUMNS:,}. Observations go in "
            "rows and variables in columns: if it is the other way round, pass the transpose."
        )


def check_design(count: int) -> None:
    """Refuse a formula that would make at least `count` columns, if no job takes so many."""
    if count > MAX_COLUMNS:
        raise ValueError(
            f"The formula makes {count:,} columns or more, and the limit is {MAX_COLUMNS:,}. Cross "
            "fewer columns, or factors with fewer levels."
        )


def check_square(count: int, name: str, way_out: str = "Pass fewer columns.") -> None:
    """Refuse to form a `count` x `count` matrix that is past the limit. Call before allocating."""
    if count > MAX_SQUARE:
        raise ValueError(
            f"{name} has {count:,} columns, and the limit is {MAX_SQUARE:,} where a matrix of "
            f"all pairs is needed (it would take {8e-9 * count**2:,.1f} GB). {way_out}"
        )
