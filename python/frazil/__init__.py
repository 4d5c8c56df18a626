"""Frazil from Python. Each call runs the `frazil` program that comes with this package."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Protocol, cast

from frazil._options import CommonOptions, LoadOptions, Path, Summary, flags_of, paths_of
from frazil._program import FrazilError, run

if TYPE_CHECKING:
    import pyarrow
    from typing_extensions import Unpack

__all__ = ["ArrowStream", "FrazilError", "Summary", "load", "sql"]


class ArrowStream(Protocol):
    """What PyArrow, pandas, Polars, DuckDB and others offer of their tables."""

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object: ...


def load(
    source: Path | Iterable[Path] | ArrowStream, *, table: str, **options: Unpack[LoadOptions]
) -> Summary:
    """Loads files, folders, globs or URLs, or an Arrow stream, as `frazil load` does.

    Files are loaded once, however often this is called. A stream is loaded each time; if reading
    it raises, none of it is.
    """
    command = ["load", "--json", f"--table={table}", *flags_of(options, LoadOptions), "--"]
    if isinstance(source, (str, os.PathLike)) or not hasattr(source, "__arrow_c_stream__"):
        output = run([*command, *paths_of(source)])
    else:
        output = run([*command, "-"], lambda pipe: _write_stream(source, pipe))
    return cast(Summary, json.loads(output))


def sql(statements: str, **options: Unpack[CommonOptions]) -> pyarrow.Table:
    """Runs statements, as `frazil sql` does, and gives the rows of the last one that has any."""
    import pyarrow

    # Not as an argument, which other users of the machine could read.
    command = ["sql", "--output=arrow", "-f", "-", *flags_of(options, CommonOptions)]
    output = pyarrow.BufferReader(run(command, statements.encode()))
    rows = pyarrow.table({})
    while output.tell() < output.size():
        rows = pyarrow.ipc.open_stream(output).read_all()
    return rows


def _write_stream(source: object, pipe: IO[bytes]) -> None:
    import pyarrow

    batches = pyarrow.RecordBatchReader.from_stream(source)
    # No `with`: it would mark the stream as whole after an error too.
    writer = pyarrow.ipc.new_stream(pipe, batches.schema)
    for batch in batches:
        writer.write_batch(batch)
    writer.close()
