/*
 * What the files of the shipper for Iceberg share. Results are good until forget_scratch(), and any
 * error ends the shipper.
 */
#ifndef CDC_ICEBERG_H
#define CDC_ICEBERG_H

#include "shipper/duck/duck.h"
#include "shipper/iceberg/json.h"
#include "shipper/store/store.h"

/* Properties of a table. Every later release must go on reading them. */
#define OWNER "cdc.pipeline"
#define FLUSH_ID "cdc.flush" /* of the last one that it has */
#define CHECKPOINT "cdc.checkpoint"
#define SOURCE_TABLE "cdc.source-table"
#define ORIGINS "cdc.columns"		/* see schema.c */
#define SWEEP "cdc.sweep"			/* see sweep.c */
#define INCOMPLETE "cdc.incomplete" /* "true" from when rows were lost until a backfill begins */

#define OWN_NAMESPACE "cdc_destination"
#define COMMIT_ATTEMPTS 30

#define REBUILD_HINT                                                                               \
	"Rename or drop the destination's table, so that it is made anew and backfilled; then call cdc.resume()."

/* Something that the next commit does to a table. */
typedef struct Part
{
	struct Part *next;
	const Description *description;
	RowKind kind;	  /* ROW_CHANGED for any rows */
	int64_t backfill; /* of a marker */

	RowList rows;
	uint32_t round;
	bool repeats;  /* a key may be in it more than once */
	char *spilled; /* a scratch file with its earlier rows, or NULL */
	bool is_mapped;
} Part;

typedef struct Table
{
	const char *schema;
	const char *name;

	/* NULL until it is loaded, and if it does not exist. */
	json_t *metadata;
	json_t *snapshot;	  /* the current one */
	json_t *manifests;	  /* of that, or of an earlier one; see manifests.c */
	json_t *cache;		  /* see data_files.c */
	bool keeps_snapshots; /* in its metadata */
	bool told_incomplete;
	int64_t seen_at; /* when it was last loaded or committed to; or zero */

	/* Of this flush. */
	Part *parts;
	Part *last_part;
	struct Table *next;
} Table;

/* A snapshot in the making. */
typedef struct Edit
{
	Table *table;
	long long id;
	const char *operation; /* NULL for what follows from its files */

	/*
	 * A manifest's entries by their locations: those that it will have, and those that it
	 * will not.
	 */
	json_t *files;
	json_t *removed;
	json_t *written; /* locations that are of no use if it is not committed */

	json_t *fields;
	long long last_field_id;
	json_t *properties; /* those that it sets */
	json_t *summary;
} Edit;

/* Of a manifest's entry. */
#define file_of(entry) member(entry, "data_file")
#define location_of(entry) text_of(file_of(entry), "file_path")
#define rows_of(entry) number_of(file_of(entry), "record_count")
#define bytes_of(entry) number_of(file_of(entry), "file_size_in_bytes")
#define holds_deletes(entry) (number_of(file_of(entry), "content") != 0)
#define is_added(entry) (number_of(entry, "status") == STATUS_ADDED)

enum
{
	STATUS_EXISTING,
	STATUS_ADDED,
	STATUS_DELETED
};

typedef struct Totals
{
	long long data_files;
	long long data_bytes;
	long long rows;
	long long delete_files;
	long long delete_bytes;
	long long deletes;
} Totals;

/* avro.c */

extern json_t *avro_read_file(const char *location);

/* "metadata" is an object of strings. The second takes one record. */
extern void avro_begin_file(Text *out, const char *schema, json_t *metadata);
extern void avro_add_record(Text *out, json_t *record);

/* catalog.c: each returns a table's metadata */

extern const char *catalog_name(void);
extern void catalog_connect(void);
extern json_t *catalog_load(const Table *table); /* or NULL */
extern json_t *catalog_create(const Table *table, json_t *fields, json_t *properties);
extern json_t *catalog_commit(const Table *table, json_t *requirements,
							  json_t *updates); /* or NULL after a conflict */

/* table.c */

extern Table *table_find(const char *schema, const char *name);
extern void table_take(Table *table, json_t *metadata);
extern bool table_load(Table *table);
extern const char *table_property(const Table *table, const char *name);
extern json_t *table_schema(const Table *table);
extern json_t *table_requirements(const Table *table);
extern const char *table_directory(const Table *table, const char *name);
extern const char *table_file_prefix(const Table *table);
extern const char *table_file_name(const Table *table, time_t made_at);
extern const char *table_new_file(const Table *table, const char *directory, const char *extension);
extern void table_refuse(const Table *table, const char *reason, const char *hint)
	__attribute__((noreturn));

/* manifests.c */

extern json_t *manifest_entries(json_t *manifest);
extern json_t *manifests_files(Table *table);
extern const char *manifests_write(Edit *edit, long long sequence);

/* edit.c */

extern Edit edit_begin(Table *table);
extern const char *edit_property(const Edit *edit, const char *name);
extern const char *edit_new_file(Edit *edit, const char *directory, const char *extension);
extern void edit_remove(Edit *edit, json_t *entry);
extern void edit_remove_all(Edit *edit);
extern json_t *edit_list(const Edit *edit, bool of_deletes);
extern Totals totals_of(json_t *files);

/* After a conflict it returns false, and the table is loaded anew. */
extern bool edit_commit(Edit *edit);
extern void edit_discard(json_t *written);

/* schema.c */

extern json_t *schema_create(const Description *description);
extern json_t *schema_evolve(Edit *edit, const Description *description);
extern DuckType field_type(const json_t *field);

/* The name of a field in DuckDB. */
#define field_sql(field) scratch_format("f%lld", number_of(field, "id"))

/* data_files.c */

extern json_t *data_write(Edit *edit, const char *query, json_t *fields);
extern void deletes_write(Edit *edit, const char *query);
extern void data_copy(Edit *edit, json_t *entry, json_t *fields, const char *statement,
					  const char *rest);
extern const char *data_keys(Edit *edit, json_t *entries, json_t *fields);
extern const char *deletes_read(Edit *edit);
extern bool data_may_hold(const json_t *entry, const json_t *field, long long least,
						  long long greatest);
extern void data_forget_unused(Table *table, const json_t *files);

/* merge.c and sweep.c */

extern void merge_rows(Edit *edit, const Part *part, json_t *fields);
extern void sweep_begin(Edit *edit, const Part *marker, json_t *fields);
extern void sweep_end(Edit *edit, const Part *marker, json_t *fields);
extern bool sweep_is_before(const Edit *edit, const json_t *entry);

/* parts.c */

/* Those that this flush changes. */
extern Table *changed_tables;

extern Part *parts_add(Part part);
extern void parts_take(const Batch *batch);
extern void parts_spill(void);
extern void parts_gather(void);
extern void parts_clear(void);

/* journal.c */

extern void journal_write(const char *location);
extern void journal_read(const char *location);

/* state.c: the pipeline's own table */

extern const char *state_name(void);
extern Table *state_table(void);
extern json_t *state_read(void);
extern void state_write(json_t *state);
extern bool state_knows(const Table *table);
extern bool state_register(const Table *table, const char *captured_as);
extern json_t *state_tables(void);

/* compaction.c and expiry.c */

extern bool is_small(const json_t *entry);
extern bool compact(Table *table, bool is_thorough);
extern json_t *snapshots_overdue(const Table *table, double patience);

/* Returns how many files it has removed. */
extern long long expire(Table *table);

#endif
