/*
 * A table as its consumers see it: its columns under their rules, and the ones that are added.
 *
 * Formats are given only the projected shape and rows, so no key, header or image can have a
 * protected value.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "format/json.h"
#include "rules/crypto.h"
#include "rules/projection.h"

/* Where a value comes from. The system columns stand in the order of their option's bits. */
typedef enum Origin
{
	FROM_OPERATION,
	FROM_COMMIT_TIME,
	FROM_CLOCK,
	FROM_METADATA,
	FROM_TABLE_NAME,
	FROM_POSITION,
	FROM_DELETED,
	FROM_CONSTANT,
	FROM_COLUMN,
	FROM_HASH,
	FROM_ENCRYPTION,
} Origin;

static const struct
{
	const char *name;
	Oid type;
} system_columns[] = {
	[FROM_OPERATION] = {"operation", TEXTOID},
	[FROM_COMMIT_TIME] = {"db_updated_at", TIMESTAMPTZOID},
	[FROM_CLOCK] = {"updated_at", TIMESTAMPTZOID},
	[FROM_METADATA] = {"source_metadata", JSONOID},
	[FROM_TABLE_NAME] = {"full_source_table_name", TEXTOID},
	[FROM_POSITION] = {"position", TEXTOID},
	[FROM_DELETED] = {"delete", BOOLOID},
};

#define HISTORY_COLUMNS (1 << FROM_OPERATION | 1 << FROM_COMMIT_TIME | 1 << FROM_POSITION)

typedef struct Output
{
	Origin origin;
	int column;		  /* of the source, or -1 */
	Encoder *encoder; /* gives the text to hash or encrypt */
	Datum constant;
} Output;

struct Projection
{
	const Shape *source;
	Shape shape;
	Output *outputs;
	bool changes_rows;
	const bytea *salt;
	const bytea *key;
};

static void
add_output(Projection *projection, Column column, Output output)
{
	int index = projection->shape.ncolumns++;

	projection->shape.columns[index] = column;
	projection->outputs[index] = output;
	projection->changes_rows |= output.origin != FROM_COLUMN || output.column != index;
}

static Column
column_of_type(char *name, Oid type, bool not_null, bool in_identity)
{
	Column column = {
		.name = name, .type = type, .typmod = -1, .not_null = not_null, .in_identity = in_identity};

	get_typlenbyval(type, &column.length, &column.by_value);
	return column;
}

static void
add_source_column(Projection *projection, int index, RuleKind rule, const Options *options,
				  bool for_history)
{
	Column column = projection->source->columns[index];
	Output output = {FROM_COLUMN, index, NULL, 0};

	if (rule == RULE_HASH || rule == RULE_ENCRYPT)
	{
		output.origin = rule == RULE_HASH ? FROM_HASH : FROM_ENCRYPTION;
		output.encoder = encoder_create(column.type, column.typmod, options, false);
		column = column_of_type(column.name, TEXTOID, column.not_null, column.in_identity);
		column.attnum = projection->source->columns[index].attnum;
		column.is_armored = true;
	}
	column.compressed = rule == RULE_COMPRESS;

	/* A delete may have only its key, and a truncate has nothing. */
	column.not_null &= !for_history;

	for (int k = 0; k < projection->source->nkeys; k++)
		if (projection->source->keys[k] == index)
			projection->shape.keys[k] = projection->shape.ncolumns;
	add_output(projection, column, output);
}

static const bytea *
secret_in_use(const Pipeline *pipeline, SecretKind kind)
{
	return pipeline && pipeline->secrets[kind].values ? linitial(pipeline->secrets[kind].values)
													  : NULL;
}

/* The verdicts must be free of column_rules_problem(). The pipeline may be NULL. */
Projection *
projection_create(const Pipeline *pipeline, const Options *options, const Shape *source,
				  const ColumnVerdict *verdicts, bool for_history)
{
	Projection *projection = palloc(sizeof(Projection));
	size_t room =
		source->ncolumns + lengthof(system_columns) + list_length(options->static_columns);
	bool is_log = for_history || options_log_rows(options);
	int added = options->system_columns | (is_log				  ? HISTORY_COLUMNS
										   : options->soft_delete ? 1 << FROM_DELETED
																  : 0);
	ListCell *cell;

	*projection = (Projection){source,
							   *source,
							   palloc(room * sizeof(Output)),
							   false,
							   secret_in_use(pipeline, SECRET_HASH_SALT),
							   secret_in_use(pipeline, SECRET_ENCRYPTION_KEY)};
	projection->shape.table_name =
		psprintf("%s%s", options->alias ? options->alias : source->table_name,
				 for_history ? HISTORY_SUFFIX : "");
	projection->shape.append_only = is_log;
	projection->shape.ncolumns = 0;
	projection->shape.columns = palloc(room * sizeof(Column));
	projection->shape.keys = palloc0(source->nkeys * sizeof(int));

	for (int i = 0; i < source->ncolumns; i++)
		if (verdicts[i].rule != RULE_EXCLUDE)
			add_source_column(projection, i, verdicts[i].rule, options, is_log);
	projection->changes_rows |= projection->shape.ncolumns < source->ncolumns;

	foreach (cell, options->static_columns)
		add_output(projection,
				   column_of_type(((DefElem *) lfirst(cell))->defname, TEXTOID, true, true),
				   (Output){FROM_CONSTANT, -1, NULL,
							CStringGetTextDatum(strVal(((DefElem *) lfirst(cell))->arg))});
	for (size_t origin = 0; origin < lengthof(system_columns); origin++)
		if (added & 1 << origin)
			add_output(projection,
					   column_of_type(psprintf("%s%s", options->system_column_prefix,
											   system_columns[origin].name),
									  system_columns[origin].type, true, true),
					   (Output){origin, -1, NULL, 0});
	return projection;
}

const Shape *
projection_shape(const Projection *projection)
{
	return &projection->shape;
}

Problem *
projection_problem(const Projection *projection)
{
	const Shape *shape = &projection->shape;

	for (int i = 0; i < shape->ncolumns; i++)
		for (int earlier = 0; earlier < i && projection->outputs[i].column < 0; earlier++)
			if (pg_strcasecmp(shape->columns[i].name, shape->columns[earlier].name) == 0)
				return problem_create(
					true,
					psprintf("A column \"%s\" is to be added, and there is one of that name.",
							 shape->columns[i].name),
					"Change the option static_columns or system_column_prefix, or exclude the table's column.");
	return NULL;
}

/* The source's columns behind these projected ones, or with NULL behind all. */
Bitmapset *
projection_sources(const Projection *projection, const Bitmapset *columns)
{
	Bitmapset *sources = NULL;

	for (int i = 0; i < projection->shape.ncolumns; i++)
		if (projection->outputs[i].column >= 0 && (columns == NULL || bms_is_member(i, columns)))
			sources = bms_add_member(sources, projection->outputs[i].column);
	return sources;
}

/* In the server's encoding, as a Datum must be. */
static Datum
source_metadata(const Shape *table, const Change *change, const Source *source)
{
	StringInfo json = makeStringInfo();

	appendStringInfo(json, "{\"connector\":\"postgresql\",\"ts_ms\":%lld,\"db\":",
					 (long long) (unix_micros(source->transaction->commit_time) / 1000));
	escape_json(json, source->database_name);
	appendStringInfoString(json, ",\"schema\":");
	escape_json(json, table->schema_name);
	appendStringInfoString(json, ",\"table\":");
	escape_json(json, table->table_name);
	if (!source->transaction->is_read)
		appendStringInfo(json, ",\"lsn\":%llu,\"transaction_id\":%u",
						 (unsigned long long) change->lsn, source->transaction->xid);
	appendStringInfoChar(json, '}');
	return CStringGetTextDatum(json->data);
}

static Datum
output_value(const Projection *projection, const Output *output, Datum value, const Change *change,
			 const Source *source, bool deleted)
{
	const Shape *table = projection->source;
	char letter = (char) change->op;
	char id[EVENT_ID_LENGTH + 1];

	switch (output->origin)
	{
		case FROM_COLUMN:
			break;
		case FROM_HASH:
			return PointerGetDatum(
				crypto_hash(projection->salt, crypto_plaintext(output->encoder, value)));
		case FROM_ENCRYPTION:
			return PointerGetDatum(
				crypto_encrypt(projection->key, crypto_plaintext(output->encoder, value)));
		case FROM_CONSTANT:
			return output->constant;
		case FROM_DELETED:
			return BoolGetDatum(deleted);
		case FROM_OPERATION:
			return PointerGetDatum(cstring_to_text_with_len(&letter, 1));
		case FROM_COMMIT_TIME:
			return TimestampTzGetDatum(source->transaction->commit_time);
		case FROM_CLOCK:
			return TimestampTzGetDatum(GetCurrentTimestamp());
		case FROM_METADATA:
			return source_metadata(table, change, source);
		case FROM_TABLE_NAME:
			return CStringGetTextDatum(
				psprintf("%s.%s.%s", source->database_name, table->schema_name, table->table_name));
		case FROM_POSITION:
			write_event_id(id, source->transaction->commit_lsn, change->ordinal, change->part);
			return CStringGetTextDatum(id);
	}
	return value;
}

/*
 * Returns the row itself, or another in the current memory context; NULL for NULL. A null or
 * unavailable value stays so: a hashed placeholder would overwrite the real hash downstream.
 */
const Row *
projection_apply(const Projection *projection, const Row *row, const Change *change,
				 const Source *source, bool deleted)
{
	int count = projection->shape.ncolumns;
	Row *projected;

	if (row == NULL || !projection->changes_rows)
		return row;

	projected = row_create(count);
	projected->identity_only = row->identity_only;
	for (int i = 0; i < count; i++)
	{
		const Output *output = &projection->outputs[i];
		int from = output->column;

		projected->isnull[i] = from >= 0 && row->isnull[from];
		if (!projected->isnull[i])
			projected->values[i] = output_value(
				projection, output, from >= 0 ? row->values[from] : 0, change, source, deleted);
		else if (row->unavailable && bms_is_member(from, row->unavailable))
			projected->unavailable = bms_add_member(projected->unavailable, i);
	}
	return projected;
}
