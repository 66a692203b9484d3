/*
 * What differs between databases. Each program is linked with one dialect, whose session quotes
 * names and strings as standard SQL does. Results are scratch memory, and any error ends the
 * shipper.
 */
#ifndef CDC_DIALECT_H
#define CDC_DIALECT_H

#include "shipper/rows/query.h"
#include "shipper/shipper.h"
#include "shipper/rows/rows.h"
#include "shipper/text.h"

typedef struct Dialect
{
	const char *name;
	const char *text_type;
	const char *row_order;	   /* a system column; only used if equal keys can differ */
	const char *table_options; /* after the columns of CREATE TABLE */

	/* The schema of the shipper's own tables, or NULL for the URL's database; and their prefix. */
	const char *own_schema;
	const char *own_prefix;

	/* Formats. The table is t, and the staged one s. */
	const char *delete_joined;		/* table, staged, condition */
	const char *update_joined;		/* table, staged, assignments, condition */
	const char *assigned;			/* column */
	const char *delete_one;			/* table, condition */
	const char *same_value;			/* column, literal, type */
	const char *cast;				/* expression, type */
	const char *digest;				/* key parts, with commas between */
	const char *key_part;			/* expression */
	const char *empty;				/* table; it is part of the transaction */
	const char *create_indexed;		/* temporary table, columns, options, those of a plain index */
	const char *drop_staged;		/* table */
	const char *retype;				/* column, type */
	const char *allow_null;			/* column, type */
	const char *resume_transaction; /* after a change of a table */
	const char *nested_loops;		/* a setting; only used for a plain table */
	const char *drop_key;			/* the constraint's name */

	/* Queries on a schema's name and a table's, as literals. */
	const char *find_schema; /* a row if it exists */
	const char *find_table;	 /* whether it is a view, as 1 or 0 */

	/*
	 * For each column: its name, its type, what follows that in a column of the same kind, what *
	 * opens the name of its operators if they need one, and the primary key's name if it is in
	 * that.
	 */
	const char *list_columns;

	/*
	 * May be NULL. It also takes the key's column names, as a list of literals. A row, if such keys
	 * are equal only when their bytes are, and writing a row has no effect beyond that row.
	 */
	const char *find_plain;

	/* May be NULL. The first turns this thread to a second session, which it opens, or back. */
	void (*use_spare)(bool use);
	void (*close_spare)(void);

	bool equal_keys_can_differ;
	bool keys_have_sizes; /* a string needs another type within a key */
	bool columns_ignore_case;
} Dialect;

extern const Dialect dialect;

/* Rows on their way into a table. "next" returns false after the last. */
typedef struct Load
{
	const char *table;
	const char *columns;
	bool is_binary;
	int count;
	const int *forms;
	const Value *values;
	bool (*next)(struct Load *load);
} Load;

/* The form of a value that is plain text. */
#define FORM_TEXT 0

/* Returns the connection's descriptor. */
extern int db_connect(void);
extern const char *db_describe_login(void);
extern bool db_is_the_source(void);

/* Adds to cdc.check(). */
extern void db_check(void);

/* Returns how many rows it matched. */
extern int64_t db_execute(const char *statement);
extern Rows db_query(const char *query);

/* Returns false, if it may, when a key is there already. The caller then has to roll back. */
extern bool db_load(Load *load, bool may_conflict);

extern const char *db_type(const Description *description, int column);
extern int db_form(const char *source_type);
extern void db_put_literal(Text *out, int form, Value value);

/* Returns why the database cannot take this row, or NULL. */
extern const char *db_refusal(const Description *description, const Value *values, size_t size);

/* For the dialect; see sql.c. */
extern void db_fail(const char *sqlstate, const char *message) __attribute__((noreturn));

#endif
