"""The benchmark of materialized views: a small refresh against a full one."""

import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from measure import Bar, Bench, Command, at_least, at_most, time_process

CHANGED = 10_000
CUSTOMERS = """CREATE TABLE bench.customers AS
    SELECT range AS customer_id, 'tier ' || range % 5 AS tier FROM range(100000)"""
# Four days of orders in their order of arrival. Later ones fall into the last hours.
ORDERS = """SELECT range AS order_id, (hash(range) % 100000)::bigint AS customer_id,
      'region ' || hash(range, 1) % 50 AS region,
      (hash(range, 2) % 100000 / 100)::decimal(9,2) AS amount,
      to_timestamp(1772323200 + least(range * 345600 // {rows}, 345599)
        - (hash(range, 3) % 7200)::int) AS ordered_at
    FROM range({first}, {end})"""
HOURS = "SELECT region, date_trunc('hour', ordered_at) AS hour, {} FROM bench.orders GROUP BY ALL"
VIEWS = {
    "sum": HOURS.format("sum(amount) AS revenue"),
    "join": """SELECT order_id, amount, tier
        FROM bench.orders JOIN bench.customers USING (customer_id)""",
    "max": HOURS.format("max(amount) AS largest"),
}


@dataclass(frozen=True)
class Times:
    incremental: float
    full: float


@dataclass
class Lake:
    bench: Bench
    warehouse: Path
    rows: int
    end: int = 0

    def command(self, text: str) -> Command:
        return [self.bench.frazil, "sql", text, "--output=csv", "--warehouse", self.warehouse]

    def seconds(self, text: str) -> float:
        return time_process(self.command(text), self.warehouse / "none").seconds

    def orders(self, count: int) -> str:
        first, self.end = self.end, self.end + count
        return ORDERS.format(rows=self.rows, first=first, end=self.end)

    def change(self, view: str, round: int) -> None:
        if view == "max":  # From all over the table.
            self.seconds(
                f"DELETE FROM bench.orders WHERE order_id % {self.rows // CHANGED} = {round}"
            )
        else:
            self.seconds(f"INSERT INTO bench.orders {self.orders(CHANGED)}")

    def measure(self, view: str) -> Times:
        self.seconds(f"CREATE MATERIALIZED VIEW bench.{view} AS {VIEWS[view]}")
        times: dict[str, list[float]] = {"INCREMENTAL": [], "FULL": []}
        for number, mode in enumerate(["FULL", "INCREMENTAL", "INCREMENTAL"] * self.bench.rounds):
            self.change(view, number)
            times[mode].append(self.seconds(f"REFRESH MATERIALIZED VIEW bench.{view} {mode}"))
        totals = "SELECT count(*), sum(hash(*COLUMNS(*))) FROM ({})"
        found, expected = (
            subprocess.check_output(self.command(totals.format(query)))
            for query in (f"FROM bench.{view}", VIEWS[view])
        )
        if found != expected:
            sys.exit(f"the view {view} differs from its query")
        return Times(*map(statistics.median, times.values()))


def with_rows(bench: Bench, rows: int) -> dict[str, Times]:
    with bench.scratch() as warehouse:
        lake = Lake(bench, warehouse, rows)
        lake.seconds(f"{CUSTOMERS}; CREATE TABLE bench.orders AS {lake.orders(rows)}")
        return {view: lake.measure(view) for view in VIEWS}


def refreshes(bench: Bench) -> list[Bar]:
    few, many = 2 * bench.rows, 20 * bench.rows
    small, large = with_rows(bench, few), with_rows(bench, many)
    print(f"\nSeconds for a refresh after {CHANGED:,} changes: incremental, and full")
    for view in VIEWS:
        sizes = ((few, small[view]), (many, large[view]))
        shown = (f"{rows:,} rows {each.incremental:.3f}, {each.full:.2f}" for rows, each in sizes)
        print(f"  {view:<6}{';  '.join(shown)}")
    ours = large["sum"]
    return [
        at_least("Grouped sum: speed, in times a full refresh's", ours.full / ours.incremental, 20),
        at_most(
            "Grouped sum: growth with ten times the rows",
            ours.incremental / small["sum"].incremental,
            1.5,
        ),
    ]
