/* One DuckDB in memory, on the shipper's own thread. */
#include <unistd.h>

#include "shipper/duck/duck.h"

/* Beyond it, DuckDB uses scratch files. */
#define MEMORY_LIMIT "512MB"

static duckdb_connection
connect_once(void)
{
	static duckdb_database database;
	static duckdb_connection connection;
	const char *settings[][2] = {{"threads", "1"},
								 {"memory_limit", MEMORY_LIMIT},
								 {"autoinstall_known_extensions", "false"},
								 {"autoload_known_extensions", "false"},
								 {"temp_directory", connection ? NULL : scratch_file()}};
	duckdb_config config;
	char *error = NULL;
	bool failed;

	if (connection)
		return connection;
	failed = duckdb_create_config(&config);
	for (size_t i = 0; i < sizeof(settings) / sizeof(settings[0]); i++)
		failed = failed || duckdb_set_config(config, settings[i][0], settings[i][1]);
	if (failed || duckdb_open_ext(NULL, &database, config, &error) ||
		duckdb_connect(database, &connection))
		shipper_fail((Failure){0},
					 shipper_format("cannot start DuckDB %s: %s", duckdb_library_version(),
									error ? error : "it refuses a setting"));
	duckdb_destroy_config(&config);
	duck_register_scan(connection);

	/* A scratch file is read once, or else is in the kernel's cache. */
	duck_query("SET enable_external_file_cache = false");
	return connection;
}

Rows
duck_query(const char *query)
{
	duckdb_result result;
	Rows rows;

	if (duckdb_query(connect_once(), query, &result))
	{
		const char *error = duckdb_result_error(&result);

		shipper_fail((Failure){0},
					 shipper_format("DuckDB failed: %.*s", (int) strcspn(error, "\n"), error));
	}
	rows = (Rows){(int) duckdb_row_count(&result), (int) duckdb_column_count(&result), NULL};
	rows.cells = scratch_alloc((size_t) rows.count * rows.width * sizeof(char *));
	for (int i = 0; i < rows.count * rows.width; i++)
	{
		char *cell = duckdb_value_varchar(&result, i % rows.width, i / rows.width);

		rows.cells[i] = cell ? scratch_format("%s", cell) : NULL;
		duckdb_free(cell);
	}
	duckdb_destroy_result(&result);
	return rows;
}

const char *
duck_write(const char *query, const char *options)
{
	const char *path = scratch_file();

	if (strcmp(
			rows_get(
				duck_run(
					"COPY (%s) TO '%s' (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1%s)",
					query, path, options),
				0, 0),
			"0") != 0)
		return path;
	(void) unlink(path);
	return NULL;
}
