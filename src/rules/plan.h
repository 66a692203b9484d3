/* A table's plan: what becomes of its changes. It is built once, and anew when anything changes. */
#ifndef CDC_PLAN_H
#define CDC_PLAN_H

#include "format/envelope.h"
#include "format/outbox_route.h"
#include "rules/projection.h"
#include "rules/row_filter.h"

/* One way in which a table is published: as itself, or as its history. */
typedef struct Rendition
{
	Projection *projection;

	/* One of these, by the format. */
	Writer *writer;
	OutboxRoute *outbox;
} Rendition;

typedef struct TablePlan
{
	const Pipeline *pipeline; /* or NULL */
	const Shape *shape;
	const Options *options;
	ColumnVerdict *verdicts;

	/* If this stops inserts, none of the rest is there. */
	Problem *problem;

	RowFilter *filter;
	Rendition current;
	Rendition history; /* all NULL without that option */

	/* Indexes into the shape's columns. */
	Bitmapset *published;
	Bitmapset *lacks_placeholder;
	Bitmapset *placing; /* beside the key, they say where in the copy a row is */

	bool makes_rows; /* rather than messages */

	/* The destination may lack the row that an update is about, or cannot look it up cheaply. */
	bool needs_whole_rows;
} TablePlan;

extern Oid plan_table_of(Oid stored, const PipelineTable *rule);
extern char *plan_topic(const char *schema_name, const char *table_name, const Options *options,
						bool of_history);
extern bool plan_ignores(const Options *options, ChangeOp op);
extern bool plan_skips(const Options *options, ChangeOp op);

extern TablePlan *plan_examine(const Pipeline *pipeline, const PipelineTable *rule, Relation table,
							   Relation stored);
extern void plan_complete(TablePlan *plan, bool can_hold_rows);
extern void plan_refuse(const Shape *shape, const Problem *problem) __attribute__((noreturn));

#endif
