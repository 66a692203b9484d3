"""The table that most tests capture."""


def create_database(server, name):
    db = server.create_database(name)
    db.sql("CREATE TABLE crates (id int PRIMARY KEY, qty int, note text)")
    return db


def insert(db, ids):
    db.sql("INSERT INTO crates SELECT unnest(%s::int[]), 1, 'a note'", list(ids))


def insert_wide(db, count):
    """Insert rows 1 to `count`, of half a kilobyte each, in one transaction."""
    db.sql("INSERT INTO crates SELECT generate_series(1, %s::int), 1, repeat('x', 500)", count)


def delivered(pipeline):
    """The ids in the topic, once it is up to date.  Delivery may repeat one."""
    return {record.key["id"] for record in pipeline.records("crates")}
