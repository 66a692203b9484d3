/* A table's plan: what becomes of its changes. It is built once, and again when anything changes.
 */
#ifndef CDC_PLAN_H
#define CDC_PLAN_H

#include "catalog/pipeline.h"
#include "format/envelope.h"
#include "format/outbox_route.h"

typedef struct TablePlan
{
	const Shape *shape;
	const Options *options;
	/* One of these, by the format. */
	Envelope *envelope;
	OutboxRoute *outbox;

	Bitmapset *lacks_placeholder;
} TablePlan;

extern Oid plan_table_of(Oid stored, const PipelineTable *rule);
extern char *plan_topic(const char *schema_name, const char *table_name, const Options *options);
extern Problem *plan_problem(const Shape *shape, const Options *options);
extern void plan_refuse(const Shape *shape, const Problem *problem) __attribute__((noreturn));

extern TablePlan *plan_create(const Shape *shape, const Options *options);
extern bool plan_skips(const Options *options, ChangeOp op);
extern Bitmapset *plan_columns_to_fill(const TablePlan *plan, const Change *change);
extern void plan_apply(const TablePlan *plan, const Change *change, Source *source, Sink *sink);

#endif
