/* Builds the rows that SQL-callable functions return, one column after another. */
#ifndef CDC_RESULT_H
#define CDC_RESULT_H

#include "fmgr.h"
#include "utils/builtins.h"

#define MAX_RESULT_COLUMNS 16

/* PostgreSQL 15's own macro does not export the function. */
#define SQL_FUNCTION(name)                                                                         \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS);                                               \
	PG_FUNCTION_INFO_V1(name)

#define GETARG_CSTRING_OF_TEXT(n) text_to_cstring(PG_GETARG_TEXT_PP(n))

typedef struct ResultRow
{
	int ncolumns;
	Datum values[MAX_RESULT_COLUMNS];
	bool nulls[MAX_RESULT_COLUMNS];
} ResultRow;

extern void result_add(ResultRow *row, Datum value);
extern void result_add_unless_zero(ResultRow *row, Datum value);
extern void result_add_text(ResultRow *row, const char *text);

extern Datum result_record(FunctionCallInfo fcinfo, ResultRow *row);
extern void result_append(FunctionCallInfo fcinfo, ResultRow *row);

#endif
