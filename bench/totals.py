"""Prints the rows and the sums of a table in bench, or of a folder of Parquet files.

Usage: totals.py FRAZIL FOLDER TABLE COLUMN...

A column can be LIST.FIELD, for a field of the structs in a list.
"""

import json
import subprocess
import sys
from pathlib import Path

from warehouse import open_catalog

# isort: split
import pyarrow.compute
import pyarrow.parquet


def values_of(rows: pyarrow.Table, column: str) -> pyarrow.ChunkedArray:
    name, _, field = column.partition(".")
    if not field:
        return rows[name]
    return pyarrow.compute.struct_field(pyarrow.compute.list_flatten(rows[name]), field)


def main(frazil: str, folder: str, name: str, *summed: str) -> None:
    if (Path(folder) / "catalog.db").exists():
        table = open_catalog(Path(folder)).load_table(f"bench.{name}")
        head = table.current_snapshot()
        if head and head.summary and int(head.summary["total-equality-deletes"] or 0):
            # Flink's, which PyIceberg cannot read.
            columns = ", ".join(f"sum({column}) AS {column}" for column in summed)
            query = f"SELECT count(*) AS rows, {columns} FROM bench.{name}"
            subprocess.run(
                [frazil, "sql", query, "--output=json", "--warehouse", folder], check=True
            )
            return
        rows = table.scan(selected_fields=tuple(each.split(".")[0] for each in summed)).to_arrow()
    else:
        rows = pyarrow.parquet.read_table(folder, columns=list(summed))
    sums = {column: pyarrow.compute.sum(values_of(rows, column)).as_py() for column in summed}
    print(json.dumps({"rows": rows.num_rows, **sums}))


if __name__ == "__main__":
    main(*sys.argv[1:])
