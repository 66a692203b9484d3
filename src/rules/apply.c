/* Puts one change through its table's plan: filter, split, project, and on to the format. */
#include "postgres.h"

#include "access/detoast.h"
#include "utils/datum.h"

#include "format/json.h"
#include "rules/apply.h"
#include "format/encoder.h"
#include "rules/landing.h"
#include "table/retry.h"

#define MAX_ROW_BYTES (256 * 1024 * 1024)

static bool
column_changed(const Shape *shape, int index, const Row *before, const Row *after)
{
	const Column *column = &shape->columns[index];

	if (before->isnull[index] || after->isnull[index])
		return before->isnull[index] != after->isnull[index];
	return !datum_image_eq(before->values[index], after->values[index], column->by_value,
						   column->length);
}

static bool
key_changed(const Shape *shape, const Change *change)
{
	for (int k = 0; change->before && change->after && k < shape->nkeys; k++)
		if (shape->columns[shape->keys[k]].in_identity &&
			column_changed(shape, shape->keys[k], change->before, change->after))
			return true;
	return false;
}

static bool
place_changed(const TablePlan *plan, const Change *change)
{
	for (int i = bms_next_member(plan->placing, -1); i >= 0 && change->before && change->after;
		 i = bms_next_member(plan->placing, i))
		if (column_changed(plan->shape, i, change->before, change->after))
			return true;
	return false;
}

static bool
is_needless_update(const TablePlan *plan, const Change *change)
{
	if (!(plan->options->skip & SKIP_UNCHANGED) || change->before == NULL ||
		change->after == NULL || !plan->shape->full_identity)
		return false;
	for (int i = bms_next_member(plan->published, -1); i >= 0;
		 i = bms_next_member(plan->published, i))
		if (column_changed(plan->shape, i, change->before, change->after))
			return false;
	return true;
}

/* Of the new row's unavailable columns, those for which a placeholder will not do. */
Bitmapset *
plan_columns_to_fill(const TablePlan *plan, const Change *change)
{
	/* A history's row stands alone. So does one that is new to consumers, by key or by filter. */
	bool all = change->evades_backfill || plan->needs_whole_rows ||
			   plan->options->toast == TOAST_FILL || plan->options->history ||
			   (plan->filter && change->before) || key_changed(plan->shape, change) ||
			   place_changed(plan, change);

	return bms_intersect(change->after->unavailable,
						 all ? plan->published : plan->lacks_placeholder);
}

/* Whatever the change was, it is an insert into a history, or into a file of rows. */
static void
publish_appended(const TablePlan *plan, const Rendition *log, Change change, const Outlet *outlet)
{
	const Row *row = change.after ? change.after : change.before;
	Change appended = {.op = change.op == OP_READ ? OP_READ : OP_INSERT,
					   .lsn = change.lsn,
					   .ordinal = change.ordinal};

	if (row == NULL)
	{
		Row *empty = row_create(plan->shape->ncolumns);

		memset(empty->isnull, true, plan->shape->ncolumns * sizeof(bool));
		row = empty;
	}
	if (log == &plan->history)
		change.part = change.part == PART_NEW_KEY ? PART_HISTORY_NEW_KEY : PART_HISTORY;
	appended.part = change.part;
	appended.after = projection_apply(log->projection, row, &change, outlet->source, false);
	if (plan->makes_rows)
		compactor_add(outlet->compactor, log->writer, &appended, outlet->source->transaction);
	else
		log->writer->emit(log->writer, &appended, outlet->source, outlet->sink);
}

static void
publish_current(const TablePlan *plan, const Change *change, const Outlet *outlet)
{
	const Rendition *current = &plan->current;
	const Source *source = outlet->source;
	Change sent = *change;

	if (options_log_rows(plan->options))
	{
		publish_appended(plan, current, *change, outlet);
		return;
	}
	if (plan->makes_rows)
	{
		landing_publish(plan, change, place_changed(plan, change), outlet);
		return;
	}

	sent.before = projection_apply(current->projection, change->before, change, source, false);
	sent.after = projection_apply(current->projection, change->after, change, source, false);
	sent.rekeyed = projection_apply(current->projection, change->rekeyed, change, source, false);
	if (change->op == OP_DELETE && plan->options->soft_delete && plan->shape->full_identity)
	{
		sent.op = OP_UPDATE;
		sent.after = projection_apply(current->projection, change->before, change, source, true);
	}

	if (current->outbox)
		outbox_route_emit(current->outbox, &sent, outlet->source, outlet->sink);
	else if (!plan->options->compaction || outlet->compactor == NULL || plan->shape->nkeys == 0)
		current->writer->emit(current->writer, &sent, outlet->source, outlet->sink);
	else if (sent.op != OP_TRUNCATE)
		compactor_add(outlet->compactor, current->writer, &sent, source->transaction);
	else
	{
		compactor_flush(outlet->compactor);
		current->writer->emit(current->writer, &sent, outlet->source, outlet->sink);
	}
}

/*
 * An update that changes the key, or moves its row into or out of the filter, is a delete or an
 * insert to consumers, or both. Returns how many changes there are.
 */
static int
split(const TablePlan *plan, const Change *change, Change *parts)
{
	bool rekeyed = key_changed(plan->shape, change);
	bool was_in = true;
	bool is_in = true;
	int count = 0;

	/* Without an old row, the identity has not changed, and the filter's columns are in that. */
	if (plan->filter && change->after)
		was_in = is_in = row_filter_passes(plan->filter, change->after);
	if (plan->filter && change->before)
		was_in = row_filter_passes(plan->filter, change->before);
	if (change->after == NULL)
		is_in = was_in;

	if (was_in == is_in && !rekeyed)
	{
		parts[0] = *change;
		return is_in && !is_needless_update(plan, change);
	}
	if (was_in)
		parts[count++] = (Change){.op = OP_DELETE,
								  .before = change->before,
								  .rekeyed = is_in ? change->after : NULL,
								  .lsn = change->lsn,
								  .ordinal = change->ordinal};
	if (is_in)
		parts[count++] = (Change){.op = OP_INSERT,
								  .after = change->after,
								  .rekeyed = was_in ? change->before : NULL,
								  .lsn = change->lsn,
								  .ordinal = change->ordinal,
								  .part = was_in ? PART_NEW_KEY : PART_FIRST};
	return count;
}

/*
 * The key as JSON with each value's text, for a row that cannot be encoded. A hashed one is
 * null.
 */
char *
plan_describe_key(const TablePlan *plan, const Row *row)
{
	const Shape *shape = plan->shape;
	StringInfo out = makeStringInfo();

	for (int k = 0; k < shape->nkeys; k++)
	{
		int index = shape->keys[k];
		const Column *column = &shape->columns[index];

		appendStringInfo(out, "%c%s:", k == 0 ? '{' : ',', json_quote(column->name));
		if (row->isnull[index] || plan->verdicts[index].rule != RULE_PLAIN)
			put_text(out, "null");
		else
			encode_as_text(out, row->values[index],
						   encoder_create(column->type, column->typmod, plan->options, true));
	}
	put_char(out, '}');
	return shape->nkeys > 0 ? put_end(out) : NULL;
}

/* Of the columns that are sent, uncompressed. */
int64
plan_row_bytes(const TablePlan *plan, const Row *row)
{
	int64 bytes = 0;

	for (int i = bms_next_member(plan->published, -1); i >= 0;
		 i = bms_next_member(plan->published, i))
		if (!row->isnull[i])
			bytes += plan->shape->columns[i].length == -1
						 ? (int64) toast_raw_datum_size(row->values[i])
						 : plan->shape->columns[i].length;
	return bytes;
}

/* Before anything is read or encoded, which would take several times as much memory. */
static void
check_size(const TablePlan *plan, const Row *row)
{
	if (row && row->may_be_large && plan_row_bytes(plan, row) > MAX_ROW_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a row of table %s is larger than %dMB", plan->shape->stored_name,
					   MAX_ROW_BYTES >> 20),
				errhint("Exclude the large column."));
}

static void
publish(const TablePlan *plan, const Change *change, const Outlet *outlet)
{
	Change parts[2];
	int count = split(plan, change, parts);

	/* Who skips deletes gets none at all. An insert that an update became must arrive, though. */
	for (int i = 0; i < count && !plan_skips(plan->options, change->op); i++)
		if (parts[i].op != OP_DELETE || !plan_skips(plan->options, OP_DELETE))
			publish_current(plan, &parts[i], outlet);
	for (int i = 0; i < count && plan->history.writer; i++)
		publish_appended(plan, &plan->history, parts[i], outlet);

	if (change->evades_backfill && (count == 0 || plan_skips(plan->options, OP_UPDATE)) &&
		(plan->filter == NULL || row_filter_passes(plan->filter, change->after)))
		publish_current(plan,
						&(Change){.op = OP_READ,
								  .after = change->after,
								  .lsn = change->lsn,
								  .ordinal = change->ordinal},
						outlet);
}

typedef struct Attempt
{
	const Change *change;
	const Outlet *outlet;
} Attempt;

static void
tell_guard(void *arg)
{
	const Attempt *attempt = arg;

	if (attempt->outlet->guard && error_would_recur(geterrcode()))
		attempt->outlet->guard->failed(attempt->change, attempt->outlet);
}

/* Leaks into the current memory context. */
void
plan_apply(const TablePlan *plan, const Change *change, const Outlet *outlet)
{
	Attempt attempt = {change, outlet};
	ErrorContextCallback context = {error_context_stack, tell_guard, &attempt};

	if (outlet->guard && outlet->guard->admits && !outlet->guard->admits(plan, change, outlet))
		return;
	error_context_stack = &context;
	check_size(plan, change->before);
	check_size(plan, change->after);
	publish(plan, change, outlet);
	error_context_stack = context.previous;
}
