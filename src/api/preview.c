/* cdc.preview(): a table's rows, put through the same plan as its changes. */
#include "postgres.h"

#include "access/table.h"
#include "commands/dbcommands.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "api/inspect.h"
#include "api/result.h"
#include "format/json.h"
#include "rules/apply.h"
#include "api/caller.h"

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
	if (part->binary)
		return pnstrdup(text->data + 1, text->len - 2);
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
open_rows(const Shape *shape)
{
	SPIParseOpenOptions options = {.read_only = true};
	StringInfoData query;

	initStringInfo(&query);
	appendStringInfoString(&query, "SELECT");
	for (int i = 0; i < shape->ncolumns; i++)
		appendStringInfo(&query, "%c%s", i == 0 ? ' ' : ',',
						 quote_identifier(shape->columns[i].name));
	appendStringInfo(&query, " FROM ONLY %s", shape->stored_name);
	return SPI_cursor_parse_open(NULL, query.data, &options);
}

/* Goes on until the sink has had enough rows, of those that the plan lets through. */
static void
send_rows(const TablePlan *plan, PreviewSink *sink, int32 *remaining)
{
	MemoryContext row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "cdc_decoder preview", ALLOCSET_DEFAULT_SIZES);
	Portal rows = open_rows(plan->shape);
	Transaction transaction = {.is_read = true, .commit_time = GetCurrentTimestamp()};
	Row *row = row_create(plan->shape->ncolumns);
	Change change = {.op = OP_READ, .after = row};
	Source source;
	Outlet outlet = {.source = &source, .sink = &sink->sink};

	source_init(&source, get_database_name(MyDatabaseId));
	source_begin(&source, &transaction, false);
	while (*remaining > 0 && (SPI_cursor_fetch(rows, true, 1), SPI_processed > 0))
	{
		MemoryContext outer = MemoryContextSwitchTo(row_memory);

		heap_deform_tuple(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, row->values, row->isnull);
		change.ordinal++;
		plan_apply(plan, &change, &outlet);
		*remaining -= sink->sink.buffer.len > 0;
		sink_empty(&sink->sink);
		MemoryContextSwitchTo(outer);
		MemoryContextReset(row_memory);
		SPI_freetuptable(SPI_tuptable);
	}
	SPI_cursor_close(rows);
}

/* (pipeline, table, rows) */
Datum
cdc_preview(PG_FUNCTION_ARGS)
{
	int32 remaining = PG_GETARG_INT32(2);
	PreviewSink sink = {.call = fcinfo};
	Inspection inspection;
	Visit visit;

	InitMaterializedSRF(fcinfo, 0);
	visit = caller_visit();
	if (!inspection_begin(&inspection, GETARG_CSTRING_OF_TEXT(0), PG_GETARG_OID(1)))
	{
		caller_leave(visit);
		return (Datum) 0;
	}
	sink_init(&sink.sink, return_message);
	sink_configure(&sink.sink, inspection.pipeline->options);

	SPI_connect();
	for (int i = 0; i < list_length(inspection.members) && remaining > 0; i++)
	{
		TablePlan *plan;
		Relation stored =
			inspection_open_member(&inspection, list_nth_oid(inspection.members, i), &plan);

		if (stored == NULL)
			continue;
		if (plan->problem && plan->problem->stops_inserts)
			plan_refuse(plan->shape, plan->problem);
		plan_complete(plan, false);
		send_rows(plan, &sink, &remaining);
		table_close(stored, NoLock);
	}
	SPI_finish();
	inspection_end(&inspection);
	caller_leave(visit);
	return (Datum) 0;
}
