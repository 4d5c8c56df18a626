"""The pages on `frazil serve`."""

import re

from docs.following import follows
from docs.pipelines import EVENTS, load, values
from support.server import ADDRESSES, Server, bearer, webhook_sink
from support.servers import free_ports
from support.streams import ids


@follows("docs/serve.md")
def test_serve(page, frazil):
    sql_port, http_port = free_ports(2)
    ports = {"6875": sql_port, "6876": http_port}
    ports["frazil serve"] = f"frazil serve --sql-port {sql_port} --http-port {http_port}"
    serve, create, post, pause, query = page.steps("frazil serve", ports)
    server = serve.start()
    server.until(lambda: ADDRESSES.search(server.stderr))
    for step in (create, post, pause):
        step.run()
    server.until(lambda: ids(frazil, "app.hooks") == [1])
    assert re.search(r"(?s)hooks \| running.*id\W+1\n", query.run())


@follows("docs/webhooks.md")
def test_webhooks(page, frazil):
    server = Server(frazil)
    server.sql(page.text("CREATE SINK", {"…": "made-up", "10s": "100ms"}))
    frazil.env["TOKEN"] = "made-up"
    page.console("curl", {"localhost:6876": f"127.0.0.1:{server.http_port}"})
    server.until(lambda: frazil.count("app.signups"))
    assert values(frazil, "app.signups", "plan") == [("pro",)]


@follows("docs/roles.md")
def test_roles(page, frazil):
    load(frazil, "web.events", EVENTS)
    load(frazil, "shop.orders", EVENTS)
    server = Server(frazil)
    server.sql("CREATE SOURCE clicks FROM WEBHOOK FORMAT JSON")
    server.sql(page.text("CREATE ROLE", {"…": "made-up"}))
    team = {"user": "web_team", "password": "made-up"}
    server.sql("CREATE TABLE web.copy AS FROM web.events", **team)
    assert ids(frazil, "web.copy") == [1, 2]
    assert server.sql("SHOW PRIVILEGES ON SOURCE clicks", **team)[0][-1] == "SELECT"
    assert server.sql_error("FROM shop.orders", **team).sqlstate == "42501"


@follows("docs/status.md")
def test_status(page, frazil):
    server = Server(frazil, password="made-up")
    server.sql(webhook_sink())
    server.await_status("running")
    assert [row[:3] for row in server.sql(page.text("JOIN"))] == [("s", "running", None)]
    token = server.sql(page.text("CREATE TOKEN"))[0][-1]
    assert server.get("/metrics").status == 401
    assert b'frazil_sink_rows_total{sink="s"}' in server.get("/metrics", bearer(token)).body


@follows("docs/http.md", "Statements and status")
def test_statements_by_http(page, frazil):
    page.console("curl", {"localhost:6876": f"127.0.0.1:{Server(frazil).http_port}"})
