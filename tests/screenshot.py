"""Makes the README's picture: `make screenshot`."""

import contextlib
import sqlite3  # noqa: F401 (see conftest.py)
import sys
import tempfile
from pathlib import Path

from support.console import Console, chromium
from support.frazil import Frazil
from support.server import Server

RATES = {"web.clicks": 12_000, "web.searches": 2400, "app.sessions": 800, "shop.orders": 150}
OTHERS = """
    CREATE MATERIALIZED VIEW web.by_country WITH (COMMIT INTERVAL '5s') AS
      SELECT country, count(*) AS clicks FROM web.clicks GROUP BY country;
    CREATE SOURCE prices FROM LOAD GENERATOR CLICKS;
    CREATE SINK prices FROM prices INTO ICEBERG (TABLE 'shop.prices')
      WITH (SCHEDULE '0 3 * * *', WRITE MODE 'truncate_insert');
    ALTER SINK prices RUN NOW"""


def take(frazil: Frazil, picture: str) -> None:
    server = Server(frazil)
    for table, rate in RATES.items():
        name = table.partition(".")[2]
        server.sql(f"""
            CREATE SOURCE {name} FROM LOAD GENERATOR CLICKS (RECORDS PER SECOND {rate});
            CREATE SINK {name} FROM {name} INTO ICEBERG (TABLE '{table}')
              WITH (COMMIT INTERVAL '5s')""")
    server.sql(OTHERS)
    with chromium() as browser:
        console = Console(browser, server)
        console.page.set_viewport_size({"width": 1280, "height": 650})
        console.open()
        console.page.wait_for_timeout(60_000)  # For the charts to fill.
        console.page.screenshot(path=picture)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Frazil(Path(folder))) as harness,
    ):
        take(harness, sys.argv[1])
