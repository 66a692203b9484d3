/* The connections to PostgreSQL: the ordinary one, and a spare; see table/overlap.c. */
#include <poll.h>

#include "shipper/login.h"
#include "shipper/postgresql/postgresql.h"

#define FIRST_ANSWER_MS 1000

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

static PGconn *ordinary;
static PGconn *spare;
static _Thread_local bool uses_spare;

PGconn *
session(void)
{
	return uses_spare ? spare : ordinary;
}

static PGconn *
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
	return PQconnectdbParams(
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

/* A pooler lets anyone log in, but may have no other session to give than our ordinary one. */
static void
await_first_answer(void)
{
	struct pollfd input = {.fd = PQsocket(spare), .events = POLLIN};
	PGresult *result;

	if (!PQsendQuery(spare, "SELECT 1") || poll(&input, 1, FIRST_ANSWER_MS) <= 0)
		db_fail("", "a second session does not answer");
	while ((result = PQgetResult(spare)) != NULL)
		PQclear(result);
}

int
db_connect(void)
{
	const char *reason;

	*(uses_spare ? &spare : &ordinary) = open_session();
	reason = PQerrorMessage(session());
	if (PQstatus(session()) != CONNECTION_OK)
		shipper_fail((Failure){.hint = LOGIN_HINT},
					 shipper_format("cannot connect to PostgreSQL: %.*s",
									(int) strcspn(reason, "\n"), reason));

	/* As with postgres_fdw: it may have let the server in for who it is, or where it is. */
	if (!PQconnectionUsedPassword(session()) && !shipper_setting("set_by_superuser"))
		shipper_fail(
			(Failure){
				.lasting = true,
				.hint =
					"Have it ask this user for a password, or let a superuser set the destination."},
			"the destination asked for no password");
	PQsetNoticeProcessor(session(), ignore_notice, NULL);
	if (uses_spare)
		await_first_answer();
	db_execute(session_settings);
	return PQsocket(session());
}

const char *
db_describe_login(void)
{
	return scratch_format("%s TLS, as %s; its version is %s",
						  PQsslInUse(session()) ? "over" : "without", PQuser(session()),
						  PQparameterStatus(session(), "server_version"));
}

void
session_use_spare(bool use)
{
	uses_spare = use;
	if (use && spare == NULL)
		db_connect();
}

void
session_close_spare(void)
{
	PQfinish(spare);
	spare = NULL;
}
