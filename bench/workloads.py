"""The backlogs that the benchmark drains.  Their values are drawn from a seed."""

from dataclasses import dataclass

from harness.server import Database


@dataclass(frozen=True)
class Workload:
    """In its statements, `low` and `high` bound the ids of transaction number `n`."""

    description: str
    tables: dict[str, str]  # name: column definitions
    statements: str
    per_transaction: int = 100  # ids; zero for all of them
    events_per_id: int = 1
    scale: float = 1  # of the size that was asked for, so that each takes about as long
    before: str = ""  # before capture begins; `high` is the last id
    captured: bool = True

    def ids(self, size: int) -> int:
        return max(round(size * self.scale / self.events_per_id), 1)

    def events(self, size: int) -> int:
        return self.ids(size) * self.events_per_id

    def _run(self, db: Database, statements: str, ids: int, step: int, seed: float) -> None:
        with db.connect() as session:
            session.execute("SET statement_timeout = 0")
            session.execute(f"""
                DO $$ DECLARE high int; n int := 0; BEGIN
                    PERFORM setseed({seed});
                    FOR low IN 1..{ids} BY {step or ids} LOOP
                        high := least(low + {step or ids} - 1, {ids});
                        {statements};
                        n := n + 1;
                        COMMIT;
                    END LOOP;
                END $$""")

    def create_tables(self, db: Database, size: int, seed: float) -> None:
        db.sql(";".join(f"CREATE TABLE {name} ({spec})" for name, spec in self.tables.items()))
        if self.before:
            self._run(db, self.before, self.ids(size), 0, seed)

    def write(self, db: Database, size: int, seed: float) -> None:
        self._run(db, self.statements, self.ids(size), self.per_transaction, seed)

    def load(self, db: Database, size: int, seed: float) -> None:
        """For what reads the tables, and not the WAL."""
        self.create_tables(db, size, seed)
        self.write(db, size, seed)
        db.sql("VACUUM ANALYZE")
        db.sql("CHECKPOINT")


ORDERS = {"orders": """
    id bigint PRIMARY KEY, customer_id int NOT NULL, reference uuid, status text, email text,
    amount numeric(12, 2), weight float8, paid bool, due date, created_at timestamptz, details jsonb
"""}
INSERT_ORDERS = """
    INSERT INTO orders
    SELECT id, random() * 1e6, md5(id::text)::uuid,
           (ARRAY['new', 'packed', 'shipped', 'returned'])[1 + id % 4],
           'customer' || (random() * 1e6)::int || '@example.com',
           random() * 1000, round((random() * 50)::numeric, 3), random() < 0.5,
           date '2025-01-01' + id % 365,
           timestamptz '2025-01-01 00:00+00' + random() * interval '365 days',
           jsonb_build_object('channel', 'web', 'items', 1 + id % 9)
    FROM generate_series(low, high) AS id"""
MOMENT = "timestamptz '2025-01-01 00:00+00' + random() * interval '365 days'"
WIDE = [("int", "random() * 1e6"), ("text", "left(md5(random()::text), 12)"),
        ("bool", "random() < 0.5"), ("timestamptz", MOMENT)] * 50


def inserts(description: str, columns: list[tuple[str, str]], scale: float) -> Workload:
    """Of one table, whose columns are given by their types and values."""
    return Workload(
        description,
        {"t": ", ".join(["id int PRIMARY KEY",
                         *(f"c{n} {kind}" for n, (kind, _) in enumerate(columns))])},
        f"INSERT INTO t SELECT id, {', '.join(value for _, value in columns)}"
        " FROM generate_series(low, high) id", scale=scale)


WORKLOADS = {
    "inserts": Workload("inserts of an 11-column row, in transactions of 100",
                        ORDERS, INSERT_ORDERS),
    "pgbench": Workload(
        "changes in pgbench's transactions of three updates and an insert",
        {"accounts": "aid int PRIMARY KEY, bid int, abalance int, filler char(84)",
         "tellers": "tid int PRIMARY KEY, bid int, tbalance int, filler char(84)",
         "branches": "bid int PRIMARY KEY, bbalance int, filler char(88)",
         "history": "hid int PRIMARY KEY, tid int, bid int, aid int, delta int, mtime timestamp"},
        """DECLARE a int := 1 + floor(random() * 100000); d int := random() * 10000 - 5000; BEGIN
               UPDATE accounts SET abalance = abalance + d WHERE aid = a;
               UPDATE tellers SET tbalance = tbalance + d WHERE tid = 1 + a % 1000;
               UPDATE branches SET bbalance = bbalance + d WHERE bid = 1 + a % 100;
               INSERT INTO history VALUES (low, 1 + a % 1000, 1 + a % 100, a, d, now());
           END""", per_transaction=1, events_per_id=4,
        before="""INSERT INTO accounts SELECT g, 1, 0, '' FROM generate_series(1, 100000) g;
                  INSERT INTO tellers SELECT g, 1, 0 FROM generate_series(1, 1000) g;
                  INSERT INTO branches SELECT g, 0 FROM generate_series(1, 100) g"""),
    "full_identity": Workload(
        "updates and deletes of the 11-column row, under full identity", ORDERS,
        """UPDATE orders SET paid = true, amount = amount + 1 WHERE id BETWEEN low AND high;
           DELETE FROM orders WHERE id BETWEEN low AND high""", events_per_id=2,
        before=f"ALTER TABLE orders REPLICA IDENTITY FULL; {INSERT_ORDERS}"),
    "updates": Workload(
        "updates of the 11-column row, each row once", ORDERS,
        "UPDATE orders SET paid = true, amount = amount + 1 WHERE id BETWEEN low AND high",
        before=INSERT_ORDERS),
    "wide": inserts("inserts of 200 columns", WIDE, scale=0.1),
    "tables": Workload(
        "inserts into 1,000 tables, in transactions of 10",
        {f"t{n}": "id int PRIMARY KEY, qty int, note text" for n in range(1000)},
        """EXECUTE format('INSERT INTO t%s SELECT id, random() * 1e6, md5(random()::text)
                           FROM generate_series($1, $2) id', n % 1000) USING low, high""",
        per_transaction=10),
    "documents": inserts(
        "inserts of documents from 4 kB to 1 MB",
        [("text", "(SELECT string_agg(md5(random()::text || g), ' ')"
                  " FROM generate_series(1, (124 * 230 ^ (random() ^ 3))::int + id * 0) g)")],
        scale=0.005),
    "escapes": inserts(
        "inserts of text full of quotes and non-ASCII",
        [("text", r"""repeat(E'"größe" \\ 日本語\n' || (random() * 1e6)::int || ' 😀 ', 4)""")] * 3,
        scale=0.5),
    "types": inserts(
        "inserts of numerics, timestamps, jsonb and arrays",
        [("numeric(20, 6)", "random() * 1e12"), ("numeric", "round(random()::numeric * 1e9, 9)"),
         ("timestamptz", MOMENT), ("timestamp", MOMENT),
         ("jsonb", "jsonb_build_object('a', random(), 'b', ARRAY[id, 2], 'c', md5(id::text))"),
         ("int[]", "ARRAY[id, id + 1, (random() * 1e6)::int, 4, 5, 6, 7, 8]"),
         ("text[]", "ARRAY['one', 'two', left(md5(random()::text), 8)]")] * 2, scale=0.5),
    "huge": Workload("inserts of the 11-column row, in one transaction",
                     ORDERS, INSERT_ORDERS, per_transaction=0),
    "uncaptured": Workload("inserts of the 11-column row into a table that is not captured",
                           ORDERS, INSERT_ORDERS, captured=False),
}
