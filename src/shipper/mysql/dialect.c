/* MySQL or MariaDB as a destination, through MariaDB's client library. */
#include <mysql.h>
#include <mysqld_error.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/login.h"
#include "shipper/mysql/mysql.h"

#define STATEMENT_BYTES (256 * 1024)

#define OF_TABLE "WHERE table_schema = %s AND table_name = %s"

static char table_options[128];

const Dialect dialect = {
	.name = "MySQL",
	.text_type = "longtext",
	.table_options = table_options,
	.own_prefix = "__cdc_",
	.delete_joined = "DELETE t FROM %2$s AS s STRAIGHT_JOIN %1$s AS t WHERE %3$s",
	.update_joined = "UPDATE %2$s AS s STRAIGHT_JOIN %1$s AS t SET %3$s WHERE %4$s",
	.assigned = "t.%s",
	.delete_one = "DELETE FROM %s WHERE %s LIMIT 1",
	.same_value = "%s <=> %s",
	.cast = "%s",
	.digest = "md5(concat_ws(',', %s))",
	.key_part = "hex(concat(%s))",
	.empty = "DELETE FROM %s",
	.create_indexed = "CREATE TEMPORARY TABLE %1$s (%2$s, KEY (%4$s))%3$s",
	.drop_staged = "DROP TEMPORARY TABLE %s",
	.retype = "MODIFY COLUMN %s %s",
	.allow_null = "MODIFY COLUMN %s %s NULL",
	.resume_transaction = "BEGIN",
	.keys_have_sizes = true,
	.columns_ignore_case = true,
	.drop_key = "DROP PRIMARY KEY",
	.find_schema = "SELECT 1 FROM information_schema.schemata WHERE schema_name = %s",
	.find_table = "SELECT table_type = 'VIEW' FROM information_schema.tables " OF_TABLE,
	.list_columns =
		"SELECT column_name, column_type, coalesce(concat(' COLLATE ', collation_name), ''), '',"
		" if(column_key = 'PRI', 'PRIMARY', NULL) FROM information_schema.columns " OF_TABLE
		" ORDER BY ordinal_position",
};

static MYSQL *session;

static void
fail(void)
{
	unsigned code = mysql_errno(session);
	bool is_denied = code == ER_DBACCESS_DENIED_ERROR || code == ER_TABLEACCESS_DENIED_ERROR ||
					 code == ER_COLUMNACCESS_DENIED_ERROR ||
					 code == ER_SPECIFIC_ACCESS_DENIED_ERROR;
	bool is_about_data = code == WARN_DATA_TRUNCATED || code == ER_NO_DEFAULT_FOR_FIELD ||
						 code == ER_TRUNCATED_WRONG_VALUE_FOR_FIELD || code == ER_WRONG_OBJECT;

	db_fail(is_denied		? "42501"
			: is_about_data ? "22000"
							: mysql_sqlstate(session),
			mysql_error(session));
}

int64_t
db_execute(const char *statement)
{
	if (mysql_query(session, statement) != 0)
		fail();
	return (int64_t) mysql_affected_rows(session);
}

Rows
db_query(const char *query)
{
	MYSQL_RES *result;
	Rows rows;

	db_execute(query);
	if ((result = mysql_store_result(session)) == NULL)
		fail();
	rows = (Rows){(int) mysql_num_rows(result), (int) mysql_num_fields(result), NULL};
	rows.cells = scratch_alloc((size_t) rows.count * rows.width * sizeof(char *));
	for (int i = 0; i < rows.count; i++)
	{
		MYSQL_ROW row = mysql_fetch_row(result);

		for (int k = 0; k < rows.width; k++)
			rows.cells[i * rows.width + k] = row[k] ? scratch_format("%s", row[k]) : NULL;
	}
	mysql_free_result(result);
	return rows;
}

static void
open_session(void)
{
	const char *cursor = shipper_setting("address");
	Tls tls = login_tls();
	Host host;

	login_next_host(&cursor, &host);
	if ((session = mysql_init(NULL)) == NULL)
		shipper_out_of_memory();
	mysql_options(session, MYSQL_OPT_PROTOCOL, &(unsigned){MYSQL_PROTOCOL_TCP});
	mysql_options(session, MYSQL_OPT_CONNECT_TIMEOUT, &(unsigned){CONNECT_SECONDS});
	mysql_options(session, MYSQL_SET_CHARSET_NAME, "utf8mb4");

	/* Or the destination could ask for any of the server's files. */
	mysql_options(session, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0});

	mysql_options(session, MYSQL_OPT_SSL_ENFORCE, &(my_bool){tls != TLS_OFF});
	mysql_options(session, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &(my_bool){tls == TLS_VERIFIED});
	if (tls != TLS_OFF)
		mysql_ssl_set(session, login_file("destination.key.pem"),
					  login_file("destination.certificate.pem"),
					  tls == TLS_VERIFIED ? login_authorities() : NULL, NULL, NULL);

	if (!mysql_real_connect(session, host.name, shipper_setting("user"),
							shipper_setting("destination.password"), shipper_setting("path"),
							host.port, NULL, CLIENT_FOUND_ROWS))
		shipper_fail((Failure){.hint = LOGIN_HINT},
					 shipper_format("cannot connect to MySQL at %s: %s", shipper_setting("address"),
									mysql_error(session)));
	if (tls != TLS_OFF && mysql_get_ssl_cipher(session) == NULL)
		shipper_fail((Failure){.hint = LOGIN_HINT},
					 shipper_format("MySQL at %s has no TLS", shipper_setting("address")));
}

int
db_connect(void)
{
	const char *collation;

	open_session();

	/* Keys that differ only in letter case or in trailing spaces stay apart. */
	collation = mariadb_connection(session) ? "utf8mb4_nopad_bin" : "utf8mb4_0900_bin";
	(void) snprintf(table_options, sizeof(table_options),
					" ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE %s", collation);
	db_execute(scratch_format(
		"SET NAMES utf8mb4 COLLATE %s, time_zone = '+00:00', autocommit = 1, sql_mode = "
		"'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO'",
		collation));
	db_execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
	max_statement_bytes =
		strtoul(rows_get(db_query("SELECT @@max_allowed_packet"), 0, 0), NULL, 10);
	return (int) mysql_get_socket(session);
}

const char *
db_describe_login(void)
{
	return scratch_format(
		"%s TLS, as %s; its version is %s", mysql_get_ssl_cipher(session) ? "over" : "without",
		rows_get(db_query("SELECT current_user()"), 0, 0), mysql_get_server_info(session));
}

bool
db_is_the_source(void)
{
	return false;
}

void
db_check(void)
{
	const char *setting = rows_get(db_query("SELECT @@innodb_flush_log_at_trx_commit"), 0, 0);

	shipper_report(
		"durability", scratch_format("innodb_flush_log_at_trx_commit is %s", setting),
		*setting == '0' || *setting == '2'
			? "Set it to 1, or a crash of the destination loses rows that the slot has passed."
			: NULL);
}

/* Even strict mode only warns when it rounds a number or cuts spaces off. */
static bool
send_rows(const char *statement, size_t length, bool may_conflict)
{
	if (mysql_real_query(session, statement, length) != 0)
	{
		if (!may_conflict || mysql_errno(session) != ER_DUP_ENTRY)
			fail();
		return false;
	}
	if (mysql_warning_count(session) > 0)
		db_fail("22000", rows_get(db_query("SHOW WARNINGS"), 0, 2));
	return true;
}

/* LOAD DATA LOCAL would turn errors into warnings, and most servers forbid it. */
bool
db_load(Load *load, bool may_conflict)
{
	size_t limit = MIN(STATEMENT_BYTES, max_statement_bytes / 2);
	Text statement = {0};
	size_t opening;
	bool sent = true;

	text_add(&statement, "INSERT INTO %s (%s) VALUES ", load->table, load->columns);
	opening = statement.length;
	while (sent && load->next(load))
	{
		size_t start = statement.length;

		for (int i = 0; i < load->count; i++)
		{
			text_put(&statement, i == 0 ? "(" : ",", 1);
			db_put_literal(&statement, load->forms[i], load->values[i]);
		}
		text_put(&statement, "),", 2);

		/* The row that does not fit begins the next statement. */
		if (statement.length > limit && start > opening)
		{
			sent = send_rows(statement.data, start - 1, may_conflict);
			memmove(statement.data + opening, statement.data + start, statement.length - start);
			statement.length -= start - opening;
		}
	}
	sent = sent && (statement.length == opening ||
					send_rows(statement.data, statement.length - 1, may_conflict));
	free(statement.data);
	return sent;
}
