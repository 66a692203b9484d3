/* Names of tables in SQL, and what an error means for the pipeline. */
#include <stdio.h>

#include "shipper/table/table.h"

static _Thread_local char doing[512] = "use the destination";
static _Thread_local const char *way_out;

const char *
sql_table(const char *schema, const char *name)
{
	return scratch_format("%s.%s", NAME(schema), NAME(name));
}

const char *
sql_own(const char *name)
{
	return sql_table(dialect.own_schema ? dialect.own_schema : shipper_setting("path"),
					 scratch_format("%s%s", dialect.own_prefix, name));
}

/* The hint must last. */
void
sql_doing(const char *what, const char *hint)
{
	(void) snprintf(doing, sizeof(doing), "%s", what);
	way_out = hint;
}

void
sql_refuse(const char *reason, const char *hint)
{
	shipper_fail((Failure){.lasting = true, .hint = hint},
				 shipper_format("cannot %s: %s", doing, reason));
}

/* What is missing, a privilege included, may be there for the next shipper. */
void
db_fail(const char *sqlstate, const char *message)
{
	static const char *const passing[] = {"42501", "42P01", "42703", "42S02", "42S22"};
	static const char *const lasting[] = {"0A", "21", "22", "23", "2B", "42", "54"};
	Failure failure = {0};

	for (size_t i = 0; i < sizeof(lasting) / sizeof(lasting[0]); i++)
		failure.lasting |= strncmp(sqlstate, lasting[i], 2) == 0;
	for (size_t i = 0; i < sizeof(passing) / sizeof(passing[0]); i++)
		failure.lasting &= strcmp(sqlstate, passing[i]) != 0;
	if (failure.lasting)
		failure.hint = way_out;
	else if (strcmp(sqlstate, passing[0]) == 0)
		failure.hint = "Grant that to the destination's user; delivery then goes on by itself.";
	shipper_fail(failure,
				 shipper_format("cannot %s: %.*s", doing, (int) strcspn(message, "\n"), message));
}
