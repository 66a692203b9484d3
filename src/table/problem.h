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

#endif
