/* PostgreSQL as a destination, through libpq. */
#include <stdlib.h>

#include "shipper/postgresql/postgresql.h"

#define RELATION                                                                                   \
	"pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = %s AND c.relname = %s"

const Dialect dialect = {
	.name = "PostgreSQL",
	.text_type = "text",
	.row_order = "ctid",
	.table_options = "",
	.own_schema = "cdc_destination",
	.own_prefix = "",
	.delete_joined = "DELETE FROM %s AS t USING %s AS s WHERE %s",
	.update_joined = "UPDATE %1$s AS t SET %3$s FROM %2$s AS s WHERE %4$s",
	.assigned = "%s",
	.delete_one =
		"DELETE FROM %1$s WHERE (tableoid, ctid) = (SELECT tableoid, ctid FROM %1$s WHERE %2$s LIMIT 1)",
	.same_value = "%s::text IS NOT DISTINCT FROM %s::%s::text",
	.cast = "%s::%s",
	.digest = "md5(ROW(%s)::text)",
	.key_part = "%s",
	.empty = "TRUNCATE %s",
	.create_indexed = "CREATE TEMPORARY TABLE %1$s (%2$s)%3$s; CREATE INDEX ON %1$s (%4$s)",
	.drop_staged = "DROP TABLE %s",
	.retype = "ALTER COLUMN %1$s TYPE %2$s USING %1$s::%2$s",
	.allow_null = "ALTER COLUMN %s DROP NOT NULL",
	.resume_transaction = "",
	.nested_loops = "SET LOCAL enable_nestloop = %s",
	.drop_key = "DROP CONSTRAINT %s",
	.find_schema = "SELECT 1 FROM pg_namespace WHERE nspname = %s",
	.find_table = "SELECT (c.relkind NOT IN ('r', 'p'))::integer FROM " RELATION,
	.list_columns =
		"SELECT a.attname, format_type(a.atttypid, a.atttypmod),"
		" coalesce(' COLLATE ' || nullif(a.attcollation, 0)::regcollation, ''),"
		" coalesce((SELECT 'OPERATOR(' || o.oprnamespace::regnamespace || '.' FROM pg_operator o"
		"  WHERE (o.oprname, o.oprleft, o.oprright) = ('=', a.atttypid, a.atttypid)"
		"  AND o.oprnamespace <> 'pg_catalog'::regnamespace LIMIT 1), ''),"
		" (SELECT k.conname FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype = 'p' AND a.attnum = ANY (k.conkey))"
		" FROM " RELATION " JOIN pg_attribute a ON a.attrelid = c.oid"
		" WHERE a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum",
	.use_spare = session_use_spare,
	.close_spare = session_close_spare,
	.find_plain =
		"SELECT FROM " RELATION
		" WHERE c.relkind = 'r' AND NOT (c.relhastriggers OR c.relhasrules OR c.relhassubclass OR c.relrowsecurity)"
		" AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND (indisunique OR indisexclusion) AND NOT indisprimary)"
		" AND NOT EXISTS (SELECT FROM pg_attribute a LEFT JOIN pg_collation l ON l.oid = a.attcollation"
		"  WHERE a.attrelid = c.oid AND (a.atthasdef OR a.attidentity <> '' OR a.attname IN (%s)"
		"  AND NOT (coalesce(l.collisdeterministic, true) AND (a.atttypid = ANY ("
		"  '{bool,int2,int4,int8,oid,uuid,bytea,text,varchar,date,time,timestamp,timestamptz}'::regtype[])))))",
	.equal_keys_can_differ = true,
};

PGresult *
require(PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	/* The detail and the context would show rows to whoever may see the status. */
	if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
		db_fail(sqlstate ? sqlstate : "", sqlstate
											  ? PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
											  : PQerrorMessage(session()));
	return result;
}

int64_t
db_execute(const char *statement)
{
	PGresult *result = require(PQexec(session(), statement));
	int64_t rows = strtoll(PQcmdTuples(result), NULL, 10);

	PQclear(result);
	return rows;
}

Rows
db_query(const char *query)
{
	PGresult *result = require(PQexec(session(), query));
	Rows rows = {PQntuples(result), PQnfields(result), NULL};

	rows.cells = scratch_alloc((size_t) rows.count * rows.width * sizeof(char *));
	for (int i = 0; i < rows.count * rows.width; i++)
		if (!PQgetisnull(result, i / rows.width, i % rows.width))
			rows.cells[i] =
				scratch_format("%s", PQgetvalue(result, i / rows.width, i % rows.width));
	PQclear(result);
	return rows;
}

bool
db_is_the_source(void)
{
	Rows ours = db_query(
		"SELECT ((extract(epoch FROM pg_postmaster_start_time()) - 946684800) * 1000000)::bigint || '.' || oid"
		" FROM pg_database WHERE datname = current_database()");

	return strcmp(rows_get(ours, 0, 0), shipper_setting("source")) == 0;
}

void
db_check(void)
{
	Rows found = db_query(
		"SELECT has_database_privilege(current_database(), 'TEMPORARY') AND (has_database_privilege(current_database(), 'CREATE')"
		" OR EXISTS (SELECT FROM pg_namespace WHERE nspname = 'cdc_destination' AND has_schema_privilege(oid, 'USAGE'))),"
		" format('GRANT CREATE, TEMPORARY ON DATABASE %I TO %I; -- in the destination', current_database(), current_user)");
	bool may = *rows_get(found, 0, 0) == 't';

	shipper_report(
		"privileges",
		scratch_format("its user %s stage rows and keep a position", may ? "can" : "cannot"),
		may ? NULL : rows_get(found, 0, 1));
}

/* A type that is not built in has its schema's name. Where it is missing, text loses nothing. */
const char *
db_type(const Description *description, int column)
{
	const char *type = description->columns[column].type;
	Text query = {0};

	if (strchr(type, '.') == NULL)
		return type;
	text_add(&query, "SELECT to_regtype(");
	text_quote(&query, '\'', type, strlen(type));
	text_add(&query, ")");
	return rows_get(db_query(scratch_text(&query)), 0, 0) ? type : dialect.text_type;
}

int
db_form(const char *source_type)
{
	return FORM_TEXT;
}

void
db_put_literal(Text *out, int form, Value value)
{
	if (value.length < 0)
		text_add(out, "NULL");
	else
		text_quote(out, '\'', value.bytes, value.length);
}

const char *
db_refusal(const Description *description, const Value *values, size_t size)
{
	return NULL;
}
