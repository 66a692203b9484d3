/* The shipper's own tables in the destination. Every later release must go on reading them. */
#include <stdlib.h>

#include "shipper/table/table.h"

#define TARGET "schema_name varchar(64) NOT NULL, table_name varchar(64) NOT NULL"

static const struct
{
	const char *name;
	const char *columns;
} own_tables[] = {
	{"tables", TARGET
	 ", pipeline varchar(255) NOT NULL, part_of varchar(64) NOT NULL, split_by varchar(32) NOT NULL, "
	 "sweep varchar(64), incomplete smallint NOT NULL, PRIMARY KEY (schema_name, table_name)"},
	{"columns", TARGET
	 ", column_name varchar(64) NOT NULL, origin varchar(32) NOT NULL, missing_since bigint NOT NULL, "
	 "PRIMARY KEY (schema_name, table_name, column_name)"},
	{"unseen", "target bigint NOT NULL, digest varchar(32) NOT NULL, PRIMARY KEY (target, digest)"},
	{"dead_letters",
	 "pipeline varchar(255) NOT NULL, id varchar(64) NOT NULL, letter text NOT NULL, PRIMARY KEY (pipeline, id)"},

	/* Last, since it stands for all. */
	{"checkpoints", "pipeline varchar(255) PRIMARY KEY, epoch bigint NOT NULL, checkpoint text"},
};

static long long epoch;

/* CREATE ... IF NOT EXISTS would ask for the privilege in any case. */
void
state_ensure_schema(const char *schema)
{
	if (sql_query(dialect.find_schema, LITERAL(schema)).count == 0)
		sql_run("CREATE SCHEMA IF NOT EXISTS %s", NAME(schema));
}

void
state_create(void)
{
	const char *schema = dialect.own_schema ? dialect.own_schema : shipper_setting("path");

	if (sql_query(dialect.find_table, LITERAL(schema),
				  LITERAL(scratch_format("%scheckpoints", dialect.own_prefix)))
			.count > 0)
		return;
	db_execute("BEGIN");
	state_ensure_schema(schema);
	for (size_t i = 0; i < sizeof(own_tables) / sizeof(own_tables[0]); i++)
		sql_run("CREATE TABLE IF NOT EXISTS %s (%s)%s", sql_own(own_tables[i].name),
				own_tables[i].columns, dialect.table_options);
	db_execute("COMMIT");
}

/* The update waits for an earlier shipper's last transaction, and makes any later one fail. */
const char *
state_take_over(void)
{
	const char *table = sql_own("checkpoints");
	const char *pipeline = LITERAL(shipper_setting("identity"));
	Rows stored;

	db_execute("BEGIN");
	if (sql_run("UPDATE %s SET epoch = epoch + 1 WHERE pipeline = %s", table, pipeline) == 0)
		sql_run("INSERT INTO %s (pipeline, epoch) VALUES (%s, 1)", table, pipeline);
	stored = sql_query("SELECT epoch, checkpoint FROM %s WHERE pipeline = %s", table, pipeline);
	db_execute("COMMIT");
	epoch = strtoll(rows_get(stored, 0, 0), NULL, 10);
	return rows_get(stored, 0, 1);
}

/* Each transaction needs it. With NULL, the checkpoint stays as it is. */
void
state_fence(const char *checkpoint)
{
	if (sql_run(
			"UPDATE %s SET checkpoint = COALESCE(%s, checkpoint) WHERE pipeline = %s AND epoch = %lld",
			sql_own("checkpoints"), LITERAL(checkpoint), LITERAL(shipper_setting("identity")),
			epoch) != 1)
		shipper_fail((Failure){0}, TAKEN_OVER);
}

bool
state_is_at(const char *checkpoint)
{
	return sql_query("SELECT 1 FROM %s WHERE pipeline = %s AND checkpoint = %s",
					 sql_own("checkpoints"), LITERAL(shipper_setting("identity")),
					 LITERAL(checkpoint))
			   .count > 0;
}

void
state_add_dead_letter(Flush *flush, const char *event, const char *letter)
{
	const char *table = sql_own("dead_letters");
	const char *pipeline = LITERAL(shipper_setting("pipeline"));

	text_add(&flush->dead_letters, "DELETE FROM %s WHERE pipeline = %s AND id = %s%c", table,
			 pipeline, LITERAL(event), '\0');
	text_add(&flush->dead_letters, "INSERT INTO %s (pipeline, id, letter) VALUES (%s, %s, %s)%c",
			 table, pipeline, LITERAL(event), LITERAL(letter), '\0');
}

void
state_store_dead_letters(const Flush *flush)
{
	const char *statements = flush->dead_letters.data;

	for (size_t at = 0; at < flush->dead_letters.length; at += strlen(statements + at) + 1)
		db_execute(statements + at);
}

/* The condition for a table's rows in "tables" and "columns". */
const char *
state_of(const Target *target)
{
	return scratch_format("schema_name = %s AND table_name = %s", LITERAL(target->table->schema),
						  LITERAL(target->name));
}

void
state_update(const Target *target, const char *assignments)
{
	sql_run("UPDATE %s SET %s WHERE %s", sql_own("tables"), assignments, state_of(target));
}
