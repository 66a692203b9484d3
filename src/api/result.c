/* Builds the rows that SQL-callable functions return, one column after another. */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/tuplestore.h"

#include "api/result.h"

void
result_add(ResultRow *row, Datum value)
{
	Assert(row->ncolumns < MAX_RESULT_COLUMNS);
	row->values[row->ncolumns++] = value;
}

void
result_add_unless_zero(ResultRow *row, Datum value)
{
	row->nulls[row->ncolumns] = value == 0;
	result_add(row, value);
}

void
result_add_text(ResultRow *row, const char *text)
{
	result_add_unless_zero(row, text ? CStringGetTextDatum(text) : 0);
}

static TupleDesc
checked(TupleDesc desc, const ResultRow *row)
{
	if (desc == NULL || desc->natts != row->ncolumns)
		elog(ERROR, "function's declaration does not match the cdc_decoder library");
	return desc;
}

Datum
result_record(FunctionCallInfo fcinfo, ResultRow *row)
{
	TupleDesc desc;

	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(checked(desc, row)), row->values, row->nulls));
}

/* For a function that has called InitMaterializedSRF(). */
void
result_append(FunctionCallInfo fcinfo, ResultRow *row)
{
	ReturnSetInfo *set = (ReturnSetInfo *) fcinfo->resultinfo;

	tuplestore_putvalues(set->setResult, checked(set->setDesc, row), row->values, row->nulls);
}
