"""What statements tell of a table's or a view's properties and owner."""

from support.server import Server


def test_a_plain_view_has_no_properties(frazil):
    frazil.sql("CREATE VIEW n.v AS SELECT 1 AS a")
    assert frazil.sql("SHOW PROPERTIES n.v") == []


def test_an_owner_is_named_however_it_is_asked_for(frazil):
    server = Server(frazil)
    server.sql("CREATE ROLE ann; CREATE TABLE n.t (a int); ALTER TABLE n.t OWNER TO ann")
    for query in [
        "SELECT relowner FROM pg_class WHERE relname = 't'",
        "SELECT RELOWNER FROM pg_class WHERE relname = 't'",
        "SELECT * FROM pg_class WHERE relname = 't'",
        "FROM pg_tables WHERE tablename = 't'",
    ]:
        (row,) = server.sql(query)
        assert "ann" in row, query
