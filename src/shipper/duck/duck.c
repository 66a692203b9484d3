/* One DuckDB in memory, on the shipper's own thread. */
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "shipper/duck/duck.h"

/* Beyond it, DuckDB uses scratch files. */
#define USUAL_MEGABYTES 512
#define MOST_OF_MEMORY 4 /* a quarter */
#define OUT_OF_MEMORY "Out of Memory"

static char subject[256];

static duckdb_connection
connect_once(void)
{
	static duckdb_database database;
	static duckdb_connection connection;
	const char *settings[][2] = {{"threads", "1"},
								 {"memory_limit", shipper_format("%dMiB", USUAL_MEGABYTES)},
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

	/*
	 * It is the price of ROW_GROUPS. On one thread, a table's rows come in their order all
	 * the same.
	 */
	duck_query("SET preserve_insertion_order = false");
	return connection;
}

static bool
run(const char *query, duckdb_result *result)
{
	return duckdb_query(connect_once(), query, result) == DuckDBSuccess;
}

/* DuckDB takes rows two thousand at a time, so very wide ones cannot do with the usual memory. */
static void
run_with_enough_memory(const char *query, duckdb_result *result)
{
	long most = sysconf(_SC_PHYS_PAGES) / (1024 * 1024 / sysconf(_SC_PAGESIZE)) / MOST_OF_MEMORY;
	long megabytes = USUAL_MEGABYTES;

	while (!run(query, result))
	{
		const char *error = duckdb_result_error(result);

		if (strncmp(error, OUT_OF_MEMORY, strlen(OUT_OF_MEMORY)) != 0 || megabytes >= most)
			shipper_fail((Failure){0}, shipper_format("DuckDB failed on %s: %.*s", subject,
													  (int) strcspn(error, "\n"), error));
		duckdb_destroy_result(result);
		megabytes = MIN(2 * megabytes, most);
		duck_run("SET memory_limit = '%ldMiB'", megabytes);
	}
	if (megabytes > USUAL_MEGABYTES)
	{
		duckdb_result ignored;

		(void) run(shipper_format("SET memory_limit = '%dMiB'", USUAL_MEGABYTES), &ignored);
		duckdb_destroy_result(&ignored);
	}
}

void
duck_work_on(const char *name)
{
	(void) snprintf(subject, sizeof(subject), "%s", name);
}

Rows
duck_query(const char *query)
{
	duckdb_result result;
	Rows rows;

	run_with_enough_memory(query, &result);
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
					"COPY (%s) TO '%s' (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1" ROW_GROUPS
					"%s)",
					query, path, options),
				0, 0),
			"0") != 0)
		return path;
	(void) unlink(path);
	return NULL;
}
