/* Turns one table's changes into typed rows, for a destination that has tables. */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "catalog/utf8.h"
#include "format/json.h"
#include "format/lake_values.h"
#include "format/table_rows.h"
#include "format/table_values.h"

typedef struct TableRows
{
	Writer writer;
	const Shape *shape;
	TableLabel label;
	SharedText description;
	bool is_binary;
	bool has_keys; /* in its messages */
	Encoder **encoders;
	LakeType **lake_types; /* or NULL */
	char **names;		   /* as JSON */
} TableRows;

static void
describe(TableRows *rows, const char *name, const char *value)
{
	if (value)
		put_header(&rows->description.text, name, utf8_copy(value));
}

static void
describe_flag(TableRows *rows, const char *name, bool on)
{
	describe(rows, name, on ? "on" : NULL);
}

/* Domains give way to what they are made of, and what names a catalog's object is text. */
static char *
type_name(Oid type, int32 typmod)
{
	Oid base = getBaseTypeAndTypmod(type, &typmod);
	Oid element = get_element_type(base);
	char *name;

	if (OidIsValid(element) && get_array_type(element) == base)
	{
		name = type_name(element, typmod);
		return OidIsValid(get_element_type(getBaseType(element))) ? "text" : psprintf("%s[]", name);
	}
	name =
		format_type_extended(base, typmod,
							 FORMAT_TYPE_TYPEMOD_GIVEN |
								 (base >= FirstUnpinnedObjectId ? FORMAT_TYPE_FORCE_QUALIFY : 0));
	return base == ACLITEMOID || (base < FirstUnpinnedObjectId && strncmp(name, "reg", 3) == 0)
			   ? "text"
			   : name;
}

static bool
is_named(const Shape *shape, int index, const char *name)
{
	return name && !shape->append_only && shape_find_typed_column(shape, name) == index;
}

static int
key_position(const Shape *shape, int index)
{
	for (int k = 0; k < shape->nkeys && !shape->append_only; k++)
		if (shape->keys[k] == index)
			return k + 1;
	return 0;
}

/* The pairs after "column" are about that one. */
static void
describe_column(TableRows *rows, int index, const Options *options)
{
	const Shape *shape = rows->shape;
	const Column *column = &shape->columns[index];
	int position = key_position(shape, index);
	bool splits = is_named(shape, index, options->soft_partition_column);
	bool prunes = false;
	ListCell *cell;

	foreach (cell, options->merge_predicates)
		prunes |= is_named(shape, index, lfirst(cell));

	describe(rows, "column", column->name);
	describe(rows, "type",
			 rows->lake_types ? rows->lake_types[index]->name
							  : type_name(column->type, column->typmod));
	describe(rows, "number", column->attnum > 0 ? psprintf("%d", column->attnum) : NULL);
	describe(rows, "key", position > 0 ? psprintf("%d", position) : NULL);
	describe_flag(rows, "prunes", prunes);
	describe(rows, "splits",
			 !splits										? NULL
			 : options->soft_partition_period == PERIOD_DAY ? "daily"
															: "monthly");
	describe_flag(rows, "flags_deleted",
				  options->soft_delete && !shape->append_only && index == shape->ncolumns - 1);

	/* A row that moves is deleted in one place and inserted in another. */
	if (shape->nkeys > 0 && (position > 0 || prunes || splits))
		rows->writer.key_slots[rows->writer.nkeys++] = index;
}

static void
describe_table(TableRows *rows, const Options *options, Copy copy)
{
	const Shape *shape = rows->shape;

	initStringInfo(&rows->description.text);
	put_header_name(&rows->description.text, utf8_copy(copy.name));
	describe(rows, "schema", copy.schema_name);
	describe(rows, "table", shape->table_name);
	describe(rows, "source", psprintf("%u", shape->relid));
	describe(rows, "source_name", copy.source_name);
	describe(rows, "captured_as", psprintf("%u", shape->captured_as));
	describe_flag(rows, "captured_here", copy.is_captured_here);
	describe_flag(rows, "backfills", options_want_backfill(options));
	describe_flag(rows, "is_binary", rows->is_binary);
	describe_flag(rows, "is_history", shape->append_only);
	describe_flag(rows, "keeps_deleted", options->skip & SKIP_DELETE);
	describe_flag(rows, "takes_over", options->take_over_tables);
	describe(rows, "drops_after",
			 options->drop_columns ? psprintf("%d", options->drop_columns_after) : NULL);
	for (int i = 0; i < shape->ncolumns; i++)
		describe_column(rows, i, options);

	/* A history cannot keep what it has, so it names the values that it lacks. */
	if (shape->append_only)
	{
		describe(rows, "column", psprintf("%sunavailable", options->system_column_prefix));
		describe(rows, "type", rows->lake_types ? "string" : "text");
	}
}

static void
encode(Writer *writer, const Row *row, StringInfo bytes, EncodedValue *values)
{
	const TableRows *rows = (TableRows *) writer;

	for (int i = 0; i < rows->shape->ncolumns; i++)
	{
		values[i] = (EncodedValue){.offset = bytes->len};
		if (row->isnull[i])
			values[i].form = bms_is_member(i, row->unavailable) ? VALUE_UNAVAILABLE : VALUE_NULL;
		else if (rows->lake_types)
			rows->lake_types[i]->put(bytes, row->values[i], rows->lake_types[i]);
		else
			(rows->is_binary ? put_binary_of : put_text_of)(bytes, row->values[i],
															rows->encoders[i]);
		values[i].length = bytes->len - values[i].offset;
	}
}

static void
put_value(StringInfo out, const char *bytes, int32 length)
{
	put_bytes(out, &length, sizeof(length));
	if (length > 0)
		put_bytes(out, bytes, length);
}

static void
put_row(StringInfo out, const TableRows *rows, const Row *row)
{
	StringInfo names;

	for (int i = 0; i < rows->shape->ncolumns; i++)
		put_value(out, encoded_bytes(row, i),
				  row->encoded[i].form ? row->encoded[i].form : row->encoded[i].length);
	if (!rows->shape->append_only)
		return;
	if (row->unavailable == NULL)
	{
		put_value(out, NULL, VALUE_NULL);
		return;
	}

	names = makeStringInfo();
	for (int i = bms_next_member(row->unavailable, -1); i >= 0;
		 i = bms_next_member(row->unavailable, i))
		appendStringInfo(names, "%c%s", names->len == 0 ? '[' : ',', rows->names[i]);
	put_char(names, ']');
	put_value(out, names->data, names->len);
}

/* Only to name a row that the shipper refuses. */
static MessagePart
write_key(const TableRows *rows, const Row *row, Sink *sink)
{
	StringInfo out = &sink->buffer;
	int start = out->len;

	for (int k = 0; k < rows->shape->nkeys; k++)
	{
		int index = rows->shape->keys[k];

		put_char(out, k == 0 ? '{' : ',');
		put_text(out, rows->names[index]);
		put_char(out, ':');
		json_put_utf8(out, encoded_bytes(row, index), row->encoded[index].length);
	}
	put_char(out, '}');
	return (MessagePart){.present = true, .body = sink_span_from(sink, start)};
}

/* The caller adds the rest of the value, and then calls end_message(). */
static Message
begin_message(TableRows *rows, RowKind kind, const Change *change, const Source *source, Sink *sink)
{
	Message message = {.topic = sink_place(sink, &rows->description)};
	const Row *row = change->after ? change->after : change->before;
	int start;

	if (row && rows->shape->nkeys > 0 && rows->has_keys)
		message.key = write_key(rows, row, sink);
	start = sink->buffer.len;
	put_event_id_header(&sink->buffer, source->transaction->commit_lsn, change->ordinal,
						change->part);
	message.headers = sink_span_from(sink, start);
	message.value.body.offset = sink->buffer.len;
	put_bytes(&sink->buffer, &(RowHeader){kind, sink->round}, sizeof(RowHeader));
	return message;
}

static void
end_message(const TableRows *rows, Message *message, Sink *sink)
{
	sink_finish_part(sink, (int) message->value.body.offset, false, &message->value);
	sink->table = rows->label;
	sink_emit(sink, message);
}

/* The change's rows must be encoded. */
static void
emit(Writer *writer, const Change *change, Source *source, Sink *sink)
{
	TableRows *rows = (TableRows *) writer;
	RowKind kind = change->op == OP_TRUNCATE					 ? ROW_TRUNCATE
				   : change->op == OP_DELETE					 ? ROW_DELETED
				   : change->op == OP_UPDATE || change->replaces ? ROW_CHANGED
																 : ROW_NEW;
	Message message = begin_message(rows, kind, change, source, sink);

	if (kind != ROW_TRUNCATE)
		put_row(&sink->buffer, rows, change->after ? change->after : change->before);
	end_message(rows, &message, sink);
}

/* The start or the end of a full backfill. */
void
table_rows_mark(Writer *writer, RowKind kind, int64 backfill, const Source *source, uint64 ordinal,
				Sink *sink)
{
	Message message =
		begin_message((TableRows *) writer, kind, &(Change){.ordinal = ordinal}, source, sink);

	put_bytes(&sink->buffer, &backfill, sizeof(backfill));
	end_message((TableRows *) writer, &message, sink);
}

/* Allocates in the current memory context. */
Writer *
table_rows_create(const Shape *shape, const Options *options, Copy copy)
{
	TableRows *rows = palloc0(sizeof(TableRows));

	rows->writer = (Writer){.nslots = shape->ncolumns,
							.encode = encode,
							.name = copy.name,
							.key_slots = palloc(shape->ncolumns * sizeof(int)),
							.emit = emit,
							.layout = &rows->description.text};
	rows->shape = shape;

	/*
	 * PostgreSQL loads that twice as fast. The shipper needs text to find a row, or its
	 * partition.
	 */
	rows->is_binary = options->destination_kind == TO_TABLES_IN_SCHEMAS &&
					  (shape->append_only || (shape->nkeys > 0 && !options->soft_partition_column));
	rows->label = (TableLabel){shape->captured_as, shape->stored_name};
	rows->encoders = palloc(shape->ncolumns * sizeof(Encoder *));
	rows->names = palloc(shape->ncolumns * sizeof(char *));
	for (int i = 0; i < shape->ncolumns; i++)
	{
		rows->encoders[i] =
			encoder_create(shape->columns[i].type, shape->columns[i].typmod, options, false);
		rows->names[i] = json_quote(shape->columns[i].name);
		rows->is_binary &= has_portable_binary(rows->encoders[i]);
	}
	for (int i = 0; i < shape->ncolumns && rows->is_binary; i++)
		encoder_use_binary(rows->encoders[i]);
	if (options_make_parquet(options))
		rows->lake_types = palloc(shape->ncolumns * sizeof(LakeType *));
	for (int i = 0; i < shape->ncolumns && rows->lake_types; i++)
		rows->lake_types[i] = lake_type_create(&shape->columns[i], rows->encoders[i]);
	rows->has_keys = !rows->is_binary && !options_make_files(options);
	describe_table(rows, options, copy);
	return &rows->writer;
}
