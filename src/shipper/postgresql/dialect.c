/* PostgreSQL as a destination, through libpq. */
#include <stdlib.h>

#include "shipper/login.h"
#include "shipper/postgresql/postgresql.h"

#define RELATION                                                                                   \
	"pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = %s AND c.relname = %s"

const Dialect dialect = {
	.name = "PostgreSQL",
	.text_type = "text",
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
	.drop_staged = "DROP TABLE %s",
	.retype = "ALTER COLUMN %1$s TYPE %2$s USING %1$s::%2$s",
	.allow_null = "ALTER COLUMN %s DROP NOT NULL",
	.resume_transaction = "",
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
	.equal_keys_can_differ = true,
};

/*
 * Values are read as the worker wrote them, a commit is on disk when it returns, and a merge
 * goes by the index.
 */
static const char session_settings[] =
	"SET search_path = pg_catalog, pg_temp; SET standard_conforming_strings = on; SET array_nulls = on;"
	"SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET TimeZone = UTC; SET lc_monetary = 'C';"
	"SET xmloption = content; SET extra_float_digits = 3; SET bytea_output = hex; SET row_security = off;"
	"SET default_transaction_isolation = 'read committed'; SET client_min_messages = error;"
	"SET statement_timeout = 0; SET idle_in_transaction_session_timeout = '1min';"
	"SET jit = off; SET random_page_cost = 1.1; SET temp_buffers = '64MB';"
	"SELECT set_config('synchronous_commit', 'local', false) WHERE current_setting('synchronous_commit') = 'off'";

PGconn *session;

PGresult *
require(PGresult *result)
{
	ExecStatusType status = PQresultStatus(result);
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	/* The detail and the context would show rows to whoever may see the status. */
	if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
		db_fail(sqlstate ? sqlstate : "", sqlstate
											  ? PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
											  : PQerrorMessage(session));
	return result;
}

int64_t
db_execute(const char *statement)
{
	PGresult *result = require(PQexec(session, statement));
	int64_t rows = strtoll(PQcmdTuples(result), NULL, 10);

	PQclear(result);
	return rows;
}

Rows
db_query(const char *query)
{
	PGresult *result = require(PQexec(session, query));
	Rows rows = {PQntuples(result), PQnfields(result), NULL};

	rows.cells = scratch_alloc((size_t) rows.count * rows.width * sizeof(char *));
	for (int i = 0; i < rows.count * rows.width; i++)
		if (!PQgetisnull(result, i / rows.width, i % rows.width))
			rows.cells[i] =
				scratch_format("%s", PQgetvalue(result, i / rows.width, i % rows.width));
	PQclear(result);
	return rows;
}

static void
open_session(void)
{
	static const char *const modes[] = {
		[TLS_OFF] = "disable", [TLS_UNVERIFIED] = "require", [TLS_VERIFIED] = "verify-full"};
	const char *cursor = shipper_setting("address");
	Tls tls = login_tls();
	Text hosts = {0};
	Text ports = {0};
	Host host;

	while (login_next_host(&cursor, &host))
	{
		text_add(&hosts, "%s%s", ports.length > 0 ? "," : "", host.name);
		text_list(&ports, ",", "%d", host.port);
	}
	session = PQconnectdbParams(
		(const char *[]){"host", "port", "dbname", "user", "password", "sslmode", "sslrootcert",
						 "sslcert", "sslkey", "gssencmode", "connect_timeout", "keepalives_idle",
						 "target_session_attrs", "client_encoding", "application_name", NULL},
		(const char *[]){scratch_text(&hosts), scratch_text(&ports), shipper_setting("path"),
						 shipper_setting("user"), shipper_setting("destination.password"),
						 modes[tls], tls == TLS_VERIFIED ? login_authorities() : NULL,
						 login_file("destination.certificate.pem"),
						 login_file("destination.key.pem"), "disable",
						 scratch_format("%d", CONNECT_SECONDS), "60", "read-write", "UTF8",
						 scratch_format("cdc_decoder %s", shipper_setting("pipeline")), NULL},
		false);
}

static void
ignore_notice(void *unused, const char *message)
{
}

int
db_connect(void)
{
	const char *reason;

	open_session();
	reason = PQerrorMessage(session);
	if (PQstatus(session) != CONNECTION_OK)
		shipper_fail((Failure){.hint = LOGIN_HINT},
					 shipper_format("cannot connect to PostgreSQL: %.*s",
									(int) strcspn(reason, "\n"), reason));

	/* As with postgres_fdw: it may have let the server in for who it is, or where it is. */
	if (!PQconnectionUsedPassword(session) && !shipper_setting("set_by_superuser"))
		shipper_fail(
			(Failure){
				.lasting = true,
				.hint =
					"Have it ask this user for a password, or let a superuser set the destination."},
			"the destination asked for no password");
	PQsetNoticeProcessor(session, ignore_notice, NULL);
	db_execute(session_settings);
	return PQsocket(session);
}

const char *
db_describe_login(void)
{
	return scratch_format("%s TLS, as %s; its version is %s",
						  PQsslInUse(session) ? "over" : "without", PQuser(session),
						  PQparameterStatus(session, "server_version"));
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
