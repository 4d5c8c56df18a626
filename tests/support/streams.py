"""What the tests of Kafka and of Kinesis both do: run statements that sink numbered records."""


def numbered(start, end):
    return [{"id": n} for n in range(start, end)]


def once(frazil, statements, *flags, status=0):
    frazil.write("p.sql", statements)
    return frazil.run("run", "p.sql", "--once", *flags, status=status)


def follow(frazil, statements, *flags):
    frazil.write("p.sql", statements)
    return frazil.start("run", "p.sql", *flags)


def ids(frazil, table="n.t"):
    return sorted(row["id"] for row in frazil.rows(table)) if frazil.exists(table) else []
