/* Reads option values as PostgreSQL reads its own settings, and writes them in one spelling. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "nodes/makefuncs.h"
#include "parser/scansup.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/jsonb.h"
#include "utils/varlena.h"

#include "catalog/options.h"
#include "catalog/secrets.h"

#define MAX_TYPO_DISTANCE 3

/* Which of these is the value depends on the option's type. */
typedef struct OptionValue
{
	int number;
	char *text;
	List *items;
} OptionValue;

char *
trim_spaces(const char *text)
{
	size_t length;

	while (scanner_isspace(*text))
		text++;
	length = strlen(text);
	while (length > 0 && scanner_isspace(text[length - 1]))
		length--;
	return pnstrdup(text, length);
}

/* Raises an error for a null element. */
List *
strings_of_array(Datum text_array)
{
	List *strings = NIL;
	Datum *elements;
	int count;

	deconstruct_array(DatumGetArrayTypeP(text_array), TEXTOID, -1, false, TYPALIGN_INT, &elements,
					  NULL, &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}

static const char *
closest_option(const char *name)
{
	const char *closest = NULL;
	int least = MAX_TYPO_DISTANCE + 1;

	if (strlen(name) >= NAMEDATALEN)
		return NULL;
	for (const OptionSpec *spec = option_specs; spec->name; spec++)
	{
		int distance = varstr_levenshtein(name, (int) strlen(name), spec->name,
										  (int) strlen(spec->name), 1, 1, 1, true);

		if (distance < least)
		{
			closest = spec->name;
			least = distance;
		}
	}
	return closest;
}

/* Raises an error unless the option exists and can be given in this scope. */
const OptionSpec *
option_find(const char *name, int scope)
{
	char *clean = trim_spaces(name);
	const char *closest;

	for (const OptionSpec *spec = option_specs; spec->name; spec++)
	{
		if (pg_strcasecmp(spec->name, clean) != 0)
			continue;
		if (!(spec->scope & scope))
			ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("option \"%s\" cannot be set on %s", spec->name,
						   scope == ON_TABLE	? "a table"
						   : scope == ON_PLUGIN ? "the output plugin"
												: "a pipeline"),
					spec->scope & ON_PIPELINE
						? errhint("Set it on the pipeline, with cdc.set_option().")
					: spec->scope & ON_TABLE
						? errhint("Set it on a table, with cdc.set_table_option().")
						: errhint("It applies only when the output plugin is used on its own."));
		return spec;
	}

	if (secret_exists(clean))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("\"%s\" is a secret, not an option", clean),
				errhint("Use cdc.set_secret()."), errhidestmt(true), errhidecontext(true));
	closest = closest_option(clean);
	if (closest == NULL && pg_strncasecmp(clean, "kafka.", strlen("kafka.")) == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("option \"%s\" is not among the Kafka properties that can be set", clean),
				errdetail("Those that run code or weaken delivery are left out."),
				errhint("The view cdc.options lists the options of each pipeline."));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("unrecognized option \"%s\"", clean),
			closest ? errhint("Perhaps you meant \"%s\".", closest)
					: errhint("The view cdc.options lists the options of each pipeline."));
}

static void reject(const OptionSpec *spec, const char *value, const char *hint)
	__attribute__((noreturn));

static void
reject(const OptionSpec *spec, const char *value, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("invalid value for option \"%s\": \"%s\"", spec->name, value),
			errhint("%s", hint));
}

static char *
format_choices(const OptionSpec *spec, unsigned bits, const char *separator)
{
	StringInfoData text;

	initStringInfo(&text);
	for (int i = 0; spec->choices[i]; i++)
		if (bits & (1U << i))
			appendStringInfo(&text, "%s%s", text.len ? separator : "", spec->choices[i]);
	return text.data;
}

/* Uses the largest unit that leaves a whole number, as SHOW does. */
static char *
format_integer(const OptionSpec *spec, int number)
{
	static const struct
	{
		int base;
		int factor;
		const char *name;
	} units[] = {
		{GUC_UNIT_BYTE, 1 << 30, "GB"}, {GUC_UNIT_BYTE, 1 << 20, "MB"},
		{GUC_UNIT_BYTE, 1 << 10, "kB"}, {GUC_UNIT_BYTE, 1, "B"},
		{GUC_UNIT_MS, 3600000, "h"},	{GUC_UNIT_MS, 60000, "min"},
		{GUC_UNIT_MS, 1000, "s"},		{GUC_UNIT_MS, 1, "ms"},
		{GUC_UNIT_MB, 1 << 20, "TB"},	{GUC_UNIT_MB, 1 << 10, "GB"},
		{GUC_UNIT_MB, 1, "MB"},			{GUC_UNIT_S, 86400, "d"},
		{GUC_UNIT_S, 3600, "h"},		{GUC_UNIT_S, 60, "min"},
		{GUC_UNIT_S, 1, "s"},
	};

	for (size_t i = 0; i < lengthof(units) && number != 0; i++)
		if (units[i].base == spec->unit && number % units[i].factor == 0)
			return psprintf("%d%s", number / units[i].factor, units[i].name);
	return psprintf("%d", number);
}

static int
parse_integer(const OptionSpec *spec, const char *text)
{
	int number;
	const char *hint = NULL;

	if (!parse_int(text, &number, spec->unit, &hint) || number < spec->min || number > spec->max)
		reject(spec, text,
			   hint ? hint
					: psprintf("Give a number from %s to %s.", format_integer(spec, spec->min),
							   format_integer(spec, spec->max)));
	return number;
}

static int
parse_choice(const OptionSpec *spec, const char *text)
{
	for (int i = 0; spec->choices[i]; i++)
		if (pg_strcasecmp(spec->choices[i], text) == 0)
			return i;
	reject(spec, text, psprintf("Available values: %s.", format_choices(spec, ~0U, ", ")));
}

/* Takes "a, b", where double quotes protect an item, as well as the text of an array, "{a,b}". */
static List *
parse_list(const OptionSpec *spec, const char *text)
{
	List *items = NIL;

	if (text[0] == '{')
		return strings_of_array(OidInputFunctionCall(F_ARRAY_IN, pstrdup(text), TEXTOID, -1));
	if (!SplitGUCList(pstrdup(text), ',', &items))
		reject(spec, text, "Separate the items with commas.");
	return items;
}

static List *
parse_names(const OptionSpec *spec, const char *text)
{
	List *names = parse_list(spec, text);

	if (names == NIL)
		reject(spec, text, "Name at least one column, or reset the option with NULL.");
	return names;
}

static char *
format_names(List *names)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach (cell, names)
	{
		const char *name = lfirst(cell);

		/* No case is folded here, so only what would split or end an item needs quotes. */
		appendStringInfo(&text, "%s%s", text.len ? "," : "",
						 *name == '\0' || strpbrk(name, ",\"{ \t\n\r\f\v") ? quote_identifier(name)
																		   : name);
	}
	return text.data;
}

static int
parse_set(const OptionSpec *spec, const char *text)
{
	bool all = pg_strcasecmp(text, "all") == 0;
	List *items;
	ListCell *cell;
	int bits = 0;

	if (spec->on_means_all && (all || parse_bool(text, &all)))
	{
		for (int i = 0; all && spec->choices[i]; i++)
			bits |= 1 << i;
		return bits;
	}
	items = pg_strcasecmp(text, "none") == 0 ? NIL : parse_list(spec, text);
	foreach (cell, items)
		bits |= 1 << parse_choice(spec, lfirst(cell));
	return bits;
}

/* Takes a JSON object, whose values are all read as text. */
static List *
parse_pairs(const OptionSpec *spec, const char *json)
{
	const char *hint = "Give a JSON object of names and strings, such as {\"region\": \"eu\"}.";
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue item;
	List *pairs = NIL;
	char *name = NULL;

	if (json[0] != '{')
		reject(spec, json, hint);
	iterator = JsonbIteratorInit(
		&DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)))->root);
	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			name = pnstrdup(item.val.string.val, item.val.string.len);
		else if (token == WJB_VALUE && name && *name && item.type != jbvNull &&
				 item.type != jbvBinary)
			pairs = lappend(
				pairs,
				makeDefElem(name,
							(Node *) makeString(
								item.type == jbvString
									? pnstrdup(item.val.string.val, item.val.string.len)
									: JsonbToCString(NULL, &JsonbValueToJsonb(&item)->root, 0)),
							-1));
		else if (token == WJB_VALUE)
			reject(spec, json, hint);
	}
	return pairs;
}

static OptionValue
parse_value(const OptionSpec *spec, const char *typed)
{
	OptionValue value = {.text = trim_spaces(typed)};
	const char *problem;
	bool flag;

	switch (spec->type)
	{
		case OPTION_BOOL:
			if (!parse_bool(value.text, &flag))
				reject(spec, value.text, "Give on or off.");
			value.number = flag;
			break;
		case OPTION_INTEGER:
			value.number = parse_integer(spec, value.text);
			break;
		case OPTION_ENUM:
			value.number = parse_choice(spec, value.text);
			break;
		case OPTION_SET:
			value.number = parse_set(spec, value.text);
			break;
		case OPTION_NAMES:
			value.items = parse_names(spec, value.text);
			break;
		case OPTION_PAIRS:
			value.items = parse_pairs(spec, value.text);
			break;
		case OPTION_STRING:
			problem = spec->check ? spec->check(value.text) : NULL;
			if (problem)
				reject(spec, value.text, problem);
			break;
	}
	return value;
}

static char *
format_value(const OptionSpec *spec, OptionValue value)
{
	switch (spec->type)
	{
		case OPTION_BOOL:
			return pstrdup(value.number ? "on" : "off");
		case OPTION_INTEGER:
			return format_integer(spec, value.number);
		case OPTION_ENUM:
			return pstrdup(spec->choices[value.number]);
		case OPTION_SET:
			return value.number ? format_choices(spec, value.number, ",") : pstrdup("none");
		case OPTION_NAMES:
			return format_names(value.items);
		case OPTION_PAIRS:
			return DatumGetCString(DirectFunctionCall1(
				jsonb_out, DirectFunctionCall1(jsonb_in, CStringGetDatum(value.text))));
		case OPTION_STRING:
			break;
	}
	return value.text;
}

/* The spelling in which a value is stored and shown. Raises an error if it is not valid. */
char *
option_canonical(const OptionSpec *spec, const char *value)
{
	return format_value(spec, parse_value(spec, value));
}

void
options_init(Options *options)
{
	memset(options, 0, sizeof(*options));
	for (const OptionSpec *spec = option_specs; spec->name; spec++)
		if (spec->default_value)
			options_set(options, spec, spec->default_value);
}

/* Allocates in the current memory context. The shipper lets a later setting win. */
void
options_set(Options *options, const OptionSpec *spec, const char *value)
{
	OptionValue parsed = parse_value(spec, value);
	char *field;

	if (spec->offset == FOR_SHIPPER)
	{
		char *plain = spec->type == OPTION_INTEGER ? psprintf("%d", parsed.number)
												   : format_value(spec, parsed);

		options->for_shipper = lappend(
			options->for_shipper, makeDefElem(pstrdup(spec->name), (Node *) makeString(plain), -1));
		return;
	}

	field = (char *) options + spec->offset;
	if (spec->type == OPTION_BOOL)
		*(bool *) field = parsed.number;
	else if (spec->type == OPTION_STRING)
		*(char **) field = parsed.text;
	else if (spec->type == OPTION_NAMES || spec->type == OPTION_PAIRS)
		*(List **) field = parsed.items;
	else
		*(int *) field = parsed.number;
}
