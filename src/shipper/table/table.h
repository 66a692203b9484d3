/* What the files of the shipper for tables share. */
#ifndef CDC_TABLE_H
#define CDC_TABLE_H

#include "shipper/table/dialect.h"

/* Of a part. Fewer are not worth more statements to write them faster. */
#define MANY_ROWS 1000

/* A column of a table in the destination. */
typedef struct Field
{
	char *name;
	char *type;
	char *attributes;
	char *operator_prefix;
	char *key_name; /* of the primary key, if it is in that */

	/* Only of one that the pipeline fills. */
	char *origin;
	int64_t missing_since; /* in seconds since 1970; zero while it is being sent */
} Field;

/* A table in the destination: a copy, or one of its soft partitions. */
typedef struct Target
{
	struct Target *next;
	struct Table *table;
	char *name;
	char *sql; /* its name, qualified and quoted */

	bool exists;
	int nfields;
	Field *fields;
	unsigned version; /* raised when the fields are read anew */

	/* As recorded. */
	char *sweep; /* see sweep.c */
	bool incomplete;

	bool told_incomplete;
	_Atomic int conflicts; /* so many more times, new rows are merged like any others */
	struct Part *last_part;
} Target;

/* The copy of a source's table, or its history. With soft partitions, it is a view. */
typedef struct Table
{
	const char *schema;
	const char *name;
	Target *targets;
	bool is_history;
	const Description *shaped_for;
	int64_t next_drop; /* when a column is due to go; or zero */
	bool lost_all;	   /* of its soft partitions */
	bool view_is_stale;
	bool view_was_seen; /* in this flush */
} Table;

/* Something that the next commit does. Those of one table are done in their order. */
typedef struct Part
{
	struct Part *next;
	const Description *description;
	RowKind kind;	  /* ROW_CHANGED for any rows */
	int64_t backfill; /* of a marker */
	bool is_prepared;

	/* The rest is for rows. Once it is prepared, no two write the same key. */
	Target *target;
	struct Part *previous; /* of that target, unless something came between */
	uint32_t round;
	RowList rows;
	bool is_early; /* see overlap.c */

	/* Once they are in a temporary table, in place of the above. */
	char *staged;
	unsigned staged_version;
} Part;

/* What one transaction does. */
typedef struct Flush
{
	Part *parts;
	Text dead_letters; /* the statements that store them */
	char *checkpoint;
	Batch *batch; /* the one that ends it, which is pending until then */
} Flush;

/* sql.c */

extern const char *sql_table(const char *schema, const char *name);
extern const char *sql_own(const char *name);

#define sql_run(...) db_execute(scratch_format(__VA_ARGS__))
#define sql_query(...) db_query(scratch_format(__VA_ARGS__))

/* For the message of an error: what is being done, and the way out if that cannot be. */
extern void sql_doing(const char *what, const char *hint);
extern void sql_refuse(const char *reason, const char *hint) __attribute__((noreturn));

/* parts.c */

/* The one that is arriving. */
extern Flush arriving;

extern Target *target_find(Table *table, const char *name);
extern void parts_take(const Batch *batch);
/* Returns what has arrived, and begins anew. */
extern Flush parts_detach(void);
extern void parts_free(Flush *flush);

/* flush.c */

extern void flush_stage(const Flush *flush, bool is_last);
extern void flush_apply(const Part *part);
extern void flush_write(const Flush *flush, bool has_begun);
extern void flush_finish(Flush *flush);

/* overlap.c and shared_keys.c */

extern bool overlap_lead(Flush flush);
extern bool overlap_follow(Flush *flush);
extern void overlap_await(int or_descriptor);
extern bool overlap_is_under_way(void);
extern int overlap_close_idle_spare(void);

typedef struct KeySet
{
	uint64_t *prints; /* zero for a free place */
	size_t size;
} KeySet;

/* The caller frees its prints. */
extern KeySet keys_of(const Flush *flush);
extern void keys_split_off(Part *part, KeySet keys);
extern void keys_drop_repeats(Part *part);

/* state.c: the shipper's own tables */

extern void state_create(void);
extern void state_ensure_schema(const char *schema);
extern const char *state_take_over(void);
extern void state_fence(const char *checkpoint);
extern bool state_is_at(const char *checkpoint);
extern void state_add_dead_letter(Flush *flush, const char *event, const char *letter);
extern void state_store_dead_letters(const Flush *flush);
extern const char *state_of(const Target *target);
extern void state_update(const Target *target, const char *assignments);

/* tables.c and columns.c: they change the destination's schema, outside a flush's transaction */

#define REBUILD_HINT                                                                               \
	"Change the destination's table to suit, or rename or drop it so that it is made anew and backfilled; then call cdc.resume()."

extern bool table_is_ready(const Part *part);
extern bool table_is_plain(const Part *part);
extern void table_prepare(const Part *part);
extern void table_settle(Table *table);
extern void columns_read(Target *target);
extern void columns_verify(const Target *target);
extern void columns_evolve(Target *target, const Description *description,
						   void (*before_change)(Target *));
extern const char *columns_of_key(const Description *description);

/* Returns NULL for a column that has been dropped since. */
extern Field *field_of(const Target *target, const Description *description, int column);

/* types.c */

extern bool type_is_integer(const char *type);
extern const char *type_that_holds(const char *a, const char *b);

/* staging.c */

#define ALL_KINDS (~0U)

/* A format that takes the number of a column, from one. */
#define LACKS(table) "SUBSTR(" table ".lacks, %d, 1) = '1'"

extern bool part_load(const Part *part, unsigned kinds, const char *staged, bool may_conflict);
extern bool part_suits_target(const Part *part);

extern const char *stage_create(const Part *part, bool indexed);
extern void stage_drop_rekeyed(const Part *part, const char *staged);
extern void stage_step(Part *part, bool is_last);

/* merge.c */

extern const char *merge_compare(const Field *field, const char *left, const char *sign,
								 const char *right);
extern void merge_part(const Part *part);
extern void merge_truncate(const Part *part);

/* sweep.c */

extern bool sweep_is_open(const Target *target);
extern void sweep_begin(const Part *marker);
extern void sweep_spare(const Part *part, const char *staged);
extern void sweep_forget(Target *target);
extern void sweep_end(const Part *marker);

#endif
