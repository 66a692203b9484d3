/*
 * The "default" member of a column's schema.
 *
 * Debezium evaluates nothing: it picks a literal out of the expression's text, and declares a
 * stand-in for a function call. The result is part of a key's bytes, so the same is done here.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodes.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "format/column_default.h"
#include "format/json.h"
#include "format/settings.h"

static bool
is_computed(const char *expression)
{
	static const char *const clock_words[] = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP",
											  "LOCALTIME", "LOCALTIMESTAMP"};
	const char *name = expression + (*expression == '(');
	const char *end = name;

	for (size_t i = 0; i < lengthof(clock_words); i++)
		if (strcmp(expression, clock_words[i]) == 0)
			return true;
	while (!IS_HIGHBIT_SET(*end) && (isalnum((unsigned char) *end) || *end == '_' || *end == '.'))
		end++;
	return end > name && *end == '(';
}

/* The first quoted literal, or the whole text if there is none. */
static const char *
pick_literal(const char *expression)
{
	const char *c = strchr(expression, '\'');
	StringInfoData literal;

	if (c == NULL)
		return strncmp(expression, "NULL::", strlen("NULL::")) == 0 ? NULL : expression;
	initStringInfo(&literal);
	for (c++; *c && (*c != '\'' || *++c == '\''); c++)
		appendStringInfoChar(&literal, *c);
	return literal.data;
}

/* Such as 'now' or 'today', which would give a row's key other bytes with every plan. */
static bool
reads_the_clock(const char *literal, Oid type)
{
	static const char *const words[] = {"now", "today", "tomorrow", "yesterday"};

	for (size_t i = 0; i < lengthof(words) && TypeCategory(type) == TYPCATEGORY_DATETIME; i++)
		if (strcasestr(literal, words[i]))
			return true;
	return false;
}

/*
 * Only built-in types and enums get here. Their input functions hold nothing that an error would
 * leave behind, which is why no subtransaction is needed.
 */
static bool
read_literal(const char *literal, const Encoder *encoder, Datum *value)
{
	MemoryContext context = CurrentMemoryContext;
	volatile bool valid = true;
	Oid input;
	Oid parameter;

	getTypeInputInfo(encoder->type, &input, &parameter);
	PG_TRY();
	{
		/* Neither padded nor cut to a declared length, but rounded to a declared scale. */
		*value = OidInputFunctionCall(input, unconstify(char *, literal), parameter,
									  encoder->type == NUMERICOID ? encoder->typmod : -1);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION)
			PG_RE_THROW();
		FlushErrorState();
		valid = false;
	}
	PG_END_TRY();
	return valid;
}

/* Returns NULL if the schema declares no default. */
char *
column_default_json(const Column *column, Encoder *encoder)
{
	const char *expression;
	const char *literal;
	StringInfoData json;
	Datum value;

	if (column->default_expression == NULL || encoder->default_stand_in == NULL)
		return NULL;

	settings_pin();
	expression = deparse_expression(stringToNode(column->default_expression), NIL, false, false);
	literal = is_computed(expression) ? encoder->default_stand_in : pick_literal(expression);
	if (literal == NULL || reads_the_clock(literal, encoder->type) ||
		!read_literal(literal, encoder, &value))
		return NULL;

	initStringInfo(&json);
	return encoder->encode(&json, value, encoder) != FIT_NONE ? put_end(&json) : NULL;
}
