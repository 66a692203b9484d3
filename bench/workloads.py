"""The backlogs that the benchmark drains."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.server import Database


@dataclass(frozen=True)
class Workload:
    description: str
    tables: dict[str, str]  # name: column definitions
    write: Callable[[Database, int], None]  # makes exactly that many row changes

    def create_tables(self, db: Database) -> None:
        for table, columns in self.tables.items():
            db.sql(f"CREATE TABLE {table} ({columns})")


ORDERS = """
    id bigint PRIMARY KEY, customer_id int NOT NULL, reference uuid, status text, email text,
    amount numeric(12, 2), weight float8, paid bool, due date, created_at timestamptz, details jsonb
"""


def insert_orders(db: Database, rows: int) -> None:
    db.sql(f"""
        DO $$ BEGIN
            PERFORM setseed(0.5);
            FOR low IN 1..{rows} BY 100 LOOP
                INSERT INTO orders
                SELECT id, random() * 1e6, md5(id::text)::uuid,
                       (ARRAY['new', 'packed', 'shipped', 'returned'])[1 + id % 4],
                       'customer' || (random() * 1e6)::int || '@example.com',
                       random() * 1000, round((random() * 50)::numeric, 3), random() < 0.5,
                       date '2025-01-01' + id % 365,
                       timestamptz '2025-01-01 00:00+00' + random() * interval '365 days',
                       jsonb_build_object('channel', 'web', 'items', 1 + id % 9)
                FROM generate_series(low, least(low + 99, {rows})) AS id;
                COMMIT;
            END LOOP;
        END $$""")


WORKLOADS = {
    "inserts": Workload("inserts of an 11-column row, in transactions of 100",
                        {"orders": ORDERS}, insert_orders),
}
