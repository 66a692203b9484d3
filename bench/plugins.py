"""Output plugins, read through SQL or pg_recvlogical.  What they emit is thrown away."""

import secrets
from dataclasses import dataclass

from harness.server import Database
from harness.system import run

# Those that the server must allow.
NAMES = ["null_plugin", "pgoutput", "wal2json", "cdc_decoder"]

# Without a message for the commit, pg_recvlogical may end before it confirms the last one. The
# other plugins' counts include the row in the finish table.
NOT_FINISH = """position('"table":"finish"' IN data) = 0"""


@dataclass
class Plugin:
    name: str
    db: Database
    plugin: str
    options: dict[str, str]
    is_row: str  # a condition on `data`
    through_sql: bool = False

    def start(self) -> None:
        self.slot = f"s{secrets.token_hex(4)}"
        self.notices: list[str] = []
        self.db.sql("SELECT pg_create_logical_replication_slot(%s, %s)", self.slot, self.plugin)
        self.db.sql("SELECT pg_copy_logical_replication_slot(%s, %s)", self.slot, f"{self.slot}_")

    def _count(self, slot: str, end: str, condition: str) -> int:
        with self.db.connect() as session:
            session.add_notice_handler(lambda n: self.notices.append(n.message_primary or ""))
            ((count,),) = session.execute(
                "SELECT count(*) FROM pg_logical_slot_get_binary_changes(%s, %s, NULL,"
                f" VARIADIC %s::text[]) WHERE {condition}",
                [slot, end, [word for pair in self.options.items() for word in pair]])
        return int(count)

    def drain(self, end: str) -> None:
        if self.through_sql:
            self._count(self.slot, end, "true")
        else:
            run(*self.db.client("pg_recvlogical", f"--slot={self.slot}", "--start", "--no-loop",
                                f"--endpos={end}", "--file=/dev/null", "--fsync-interval=0",
                                *(f"--option={n}={value}" for n, value in self.options.items())))

    def delivered(self) -> int:
        """The output is gone, so a twin slot counts the rows up to where the reader confirmed."""
        count = self._count(f"{self.slot}_", self.db.value(
            "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = %s", self.slot),
            self.is_row)
        if self.plugin == "null_plugin":
            count = int(self.notices[-1].split()[0])
        return count if self.is_row == NOT_FINISH else count - 1


def pgoutput(db: Database, tables: list[str]) -> Plugin:
    db.sql(f"CREATE PUBLICATION bench FOR TABLE {', '.join(tables)}")
    return Plugin("pgoutput, pg_recvlogical", db, "pgoutput",
                  {"proto_version": "1", "publication_names": "bench"},
                  "chr(get_byte(data, 0)) IN ('I', 'U', 'D')")


def others(db: Database) -> list[Plugin]:
    """These send every table."""
    ours = {"schemas": "off", "tombstones": "off"}
    return [
        Plugin("a plugin that emits nothing, SQL", db, "null_plugin", {}, "true", through_sql=True),
        Plugin("wal2json, pg_recvlogical", db, "wal2json",
               {"format-version": "2", "include-transaction": "false"}, NOT_FINISH),
        Plugin("cdc_decoder's plugin, pg_recvlogical", db, "cdc_decoder", ours, NOT_FINISH),
        Plugin("cdc_decoder's plugin, SQL", db, "cdc_decoder", ours, "true", through_sql=True)]
