/* Runs its argument in a DuckDB with the default settings, and so on all cores. */
#include <duckdb.h>
#include <stdio.h>

int
main(int argc, char **argv)
{
	duckdb_database database;
	duckdb_connection connection;
	duckdb_result result;

	if (argc != 2 || duckdb_open(NULL, &database) || duckdb_connect(database, &connection))
		return 1;
	if (duckdb_query(connection, argv[1], &result))
		return fputs(duckdb_result_error(&result), stderr) != EOF;
	return printf("%lld\n", (long long) duckdb_value_int64(&result, 0, 0)) < 0;
}
