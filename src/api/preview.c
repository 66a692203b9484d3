/* cdc.preview(): a table's rows, put through the same plan as its changes. */
#include "postgres.h"

#include "access/table.h"
#include "commands/dbcommands.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "api/result.h"
#include "catalog/pipeline.h"
#include "format/json.h"
#include "format/settings.h"
#include "rules/plan.h"

SQL_FUNCTION(cdc_preview);

typedef struct PreviewSink
{
	Sink sink;
	FunctionCallInfo call;
} PreviewSink;

static char *
in_server_encoding(StringInfo utf8)
{
	return pg_any_to_server(put_end(utf8), utf8->len, PG_UTF8);
}

static char *
part_as_text(const Sink *sink, const MessagePart *part)
{
	StringInfo text = makeStringInfo();

	message_put_part(text, sink, part);
	return part->present ? in_server_encoding(text) : NULL;
}

static void
return_message(Sink *sink, const Message *message)
{
	StringInfo headers = makeStringInfo();
	ResultRow row = {0};

	message_put_headers(headers, sink, message);
	result_add_text(&row,
					pnstrdup(sink->buffer.data + message->topic.offset, message->topic.length));
	result_add_text(&row, part_as_text(sink, &message->key));
	result_add_text(&row, in_server_encoding(headers));
	result_add_text(&row, part_as_text(sink, &message->value));
	result_append(((PreviewSink *) sink)->call, &row);
}

/* A query, so that the caller's privileges and row security apply. */
static Portal
open_rows(const Shape *shape, bool partitioned, int32 limit)
{
	SPIParseOpenOptions options = {.read_only = true};
	StringInfoData query;

	initStringInfo(&query);
	appendStringInfoString(&query, "SELECT");
	for (int i = 0; i < shape->ncolumns; i++)
		appendStringInfo(&query, "%c%s", i == 0 ? ' ' : ',',
						 quote_identifier(shape->columns[i].name));
	appendStringInfo(&query, " FROM %s %s LIMIT %d", partitioned ? "" : "ONLY",
					 shape_qualified_name(shape), limit);
	return SPI_cursor_parse_open(NULL, query.data, &options);
}

static void
send_rows(Portal rows, const TablePlan *plan, Sink *sink)
{
	MemoryContext row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_decoder preview", ALLOCSET_DEFAULT_SIZES);
	Transaction transaction = {.commit_time = GetCurrentTimestamp()};
	Row row = {.values = palloc(plan->shape->ncolumns * sizeof(Datum)),
			   .isnull = palloc(plan->shape->ncolumns * sizeof(bool))};
	Change change = {.op = OP_READ, .after = &row};
	Source source;

	source_init(&source, get_database_name(MyDatabaseId));
	source_begin(&source, &transaction, false);
	for (SPI_cursor_fetch(rows, true, 1); SPI_processed > 0; SPI_cursor_fetch(rows, true, 1))
	{
		MemoryContext outer = MemoryContextSwitchTo(row_memory);

		heap_deform_tuple(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, row.values, row.isnull);
		change.ordinal++;
		plan_apply(plan, &change, &source, sink);
		sink_empty(sink);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(row_memory);
		SPI_freetuptable(SPI_tuptable);
	}
}

/* (pipeline, table, rows, the pipeline's and the table's options as one object) */
Datum
cdc_preview(PG_FUNCTION_ARGS)
{
	Options *options = pipeline_options(GETARG_CSTRING_OF_TEXT(0), PG_GETARG_JSONB_P(3), NIL);
	Relation table = table_open(PG_GETARG_OID(1), AccessShareLock);
	Shape *shape = shape_build(table, table, options->key_columns);
	Problem *problem = plan_problem(shape, options);
	PreviewSink sink = {.call = fcinfo};
	Portal rows;

	if (problem && problem->stops_inserts)
		plan_refuse(shape, problem);
	InitMaterializedSRF(fcinfo, 0);
	sink_init(&sink.sink, return_message);
	SPI_connect();
	rows =
		open_rows(shape, table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE, PG_GETARG_INT32(2));
	send_rows(rows, plan_create(shape, options), &sink.sink);
	SPI_cursor_close(rows);
	SPI_finish();

	settings_release();
	table_close(table, NoLock);
	return (Datum) 0;
}
