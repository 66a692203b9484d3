/*
 * The C behind the calls that ask a destination something, through a shipper that is run just
 * for that.
 */
#include "postgres.h"

#include "funcapi.h"

#include "api/result.h"
#include "compat.h"
#include "worker/link.h"

SQL_FUNCTION(cdc_check_destination);
SQL_FUNCTION(cdc_upkeep);

/* The first argument is the pipeline. Returns rows of (item, detail, fix). */
static Datum
ask(FunctionCallInfo fcinfo, FrameType type, const StringInfoData *request)
{
	Pipeline *pipeline = pipeline_load_part(GETARG_CSTRING_OF_TEXT(0), NIL);
	Link *link = palloc0(sizeof(Link));

	InitMaterializedSRF(fcinfo, 0);
	PG_TRY();
	{
		Frame reply;

		link_start(link, pipeline, -1);
		link->is_patient = type == FRAME_UPKEEP;
		link_queue(link, type, request->data, request->len);
		while ((reply = link_expect(link, FRAME_REPLY)).length > 0)
		{
			ResultRow row = {0};

			result_add_text(&row, frame_text(&reply, "item"));
			result_add_text(&row, frame_text(&reply, "detail"));
			result_add_text(&row, frame_text(&reply, "fix"));
			result_append(fcinfo, &row);
		}
	}
	PG_FINALLY();
	{
		link_stop(link);
	}
	PG_END_TRY();
	return (Datum) 0;
}

/* (pipeline, topics) */
Datum
cdc_check_destination(PG_FUNCTION_ARGS)
{
	List *topics = strings_of_array(PG_GETARG_DATUM(1));
	StringInfo request = makeStringInfo();

	for (int i = 0; i < list_length(topics); i++)
		pairs_add(request, "topic", list_nth(topics, i));
	return ask(fcinfo, FRAME_CHECK, request);
}

/* (pipeline, task, table or zero); see FRAME_UPKEEP */
Datum
cdc_upkeep(PG_FUNCTION_ARGS)
{
	StringInfo request = makeStringInfo();

	pairs_add(request, "task", GETARG_CSTRING_OF_TEXT(1));
	if (OidIsValid(PG_GETARG_OID(2)))
		pairs_add(request, "captured_as", psprintf("%u", PG_GETARG_OID(2)));
	return ask(fcinfo, FRAME_UPKEEP, request);
}
