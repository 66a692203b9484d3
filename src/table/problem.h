/* Why a table cannot be captured as it is. */
#ifndef CDC_PROBLEM_H
#define CDC_PROBLEM_H

/* The texts are the sentences of an error's detail and hint. */
typedef struct Problem
{
	bool stops_inserts; /* and not only updates and deletes */
	const char *detail;
	const char *hint;
	bool spares_updates; /* and with them inserts, even of a table that was found */
	bool spares_deletes;
	bool awaits_adding; /* nothing is wrong with the table, but the user has to decide */
} Problem;

static inline Problem *
problem_create(bool stops_inserts, const char *detail, const char *hint)
{
	Problem *problem = palloc(sizeof(Problem));

	*problem = (Problem){.stops_inserts = stops_inserts, .detail = detail, .hint = hint};
	return problem;
}

/* Does an error come from the data or the configuration, so that trying again is of no use? */
static inline bool
error_would_recur(int sqlstate)
{
	int category = ERRCODE_TO_CATEGORY(sqlstate);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   category == ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION ||
		   category == ERRCODE_FEATURE_NOT_SUPPORTED || category == ERRCODE_INVALID_SCHEMA_NAME ||
		   sqlstate == ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE;
}

#endif
