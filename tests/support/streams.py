"""Records that are numbered by `id`: making them, sinking them, and reading the ids back."""


def numbered(start, end):
    return [{"id": n} for n in range(start, end)]


def once(frazil, statements, *flags, **options):
    frazil.write("p.sql", statements)
    return frazil.run("run", "p.sql", "--once", *flags, **options)


def follow(frazil, statements, *flags):
    frazil.write("p.sql", statements)
    return frazil.start("run", "p.sql", *flags)


def ids(frazil, table="n.t"):
    """In order, and none while there is no table. A `Lake` serves for `frazil` too."""
    return sorted(row["id"] for row in frazil.rows(table)) if frazil.exists(table) else []
