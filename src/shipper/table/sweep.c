/*
 * Removes the rows that a full backfill did not come across.
 *
 * When it begins, a digest of each key in the table goes into "unseen". Each merge takes its own
 * keys out again, and what is left at the end is stale. So the table needs no column of ours. Its
 * "sweep" names the backfill and the key's columns; if either is another by then, nothing is swept.
 */
#include <stdlib.h>

#include "shipper/table/table.h"

/* The "sweep" of a table that has had a backfill, and has none to finish. */
#define SETTLED "-"

static long long
number_of(const Target *target)
{
	return (long long) (print_add(PRINT_START, target->sql, strlen(target->sql)) >> 1);
}

static void
set_sweep(Target *target, const char *sweep)
{
	state_update(target, scratch_format("sweep = %s", LITERAL(sweep)));
	free(target->sweep);
	target->sweep = text_copy(sweep);
}

bool
sweep_is_open(const Target *target)
{
	return target->sweep && strcmp(target->sweep, SETTLED) != 0;
}

void
sweep_forget(Target *target)
{
	if (!sweep_is_open(target))
		return;
	sql_run("DELETE FROM %s WHERE target = %lld", sql_own("unseen"), number_of(target));
	set_sweep(target, SETTLED);
}

/*
 * Of the key in the table itself, or in a staged one. "print" tells one key's columns from
 * another's.
 */
static const char *
digest(const Target *target, const Description *description, bool of_staged, const char **print)
{
	uint64_t number = PRINT_START;
	Text parts = {0};

	for (int k = 0; k < description->njoined; k++)
	{
		int column = description->joined[k];
		const Field *field = field_of(target, description, column);

		if (field == NULL)
			continue;
		number = print_add(print_add(number, field->origin, strlen(field->origin) + 1), field->type,
						   strlen(field->type) + 1);
		text_list(&parts, ", ", "%s",
				  scratch_format(dialect.key_part,
								 of_staged
									 ? scratch_format(dialect.cast, scratch_format("s.c%d", column),
													  field->type)
									 : NAME(field->name)));
	}
	*print = scratch_format(" %llx", (unsigned long long) number);
	return scratch_format(dialect.digest, scratch_text(&parts));
}

static const char *
deleted_flag(const Target *target, const Description *description)
{
	const Field *field = description->flags_deleted >= 0
							 ? field_of(target, description, description->flags_deleted)
							 : NULL;

	return field ? NAME(field->name) : NULL;
}

/* Its rows cannot be told apart, so the backfill replaces them all. */
static void
begin_without_key(Target *target, const Description *description)
{
	bool is_first = target->sweep == NULL && description->backfills && !description->takes_over;

	if (description->keeps_deleted && !is_first &&
		sql_query("SELECT 1 FROM %s LIMIT 1", target->sql).count > 0)
		sql_refuse(DOUBLING_BACKFILL, DOUBLING_BACKFILL_HINT);
	sql_run(dialect.empty, target->sql);
	set_sweep(target, SETTLED);
}

static void
begin_with_key(Target *target, const Part *marker)
{
	const char *flag = deleted_flag(target, marker->description);
	const char *print;
	const char *key = digest(target, marker->description, false, &print);
	bool any =
		!marker->description->keeps_deleted &&
		sql_run(
			"INSERT INTO %s (target, digest) SELECT DISTINCT %lld, %s FROM %s WHERE %s IS NOT TRUE",
			sql_own("unseen"), number_of(target), key, target->sql, flag ? flag : "FALSE") > 0;

	set_sweep(target,
			  any ? scratch_format("%lld%s", (long long) marker->backfill, print) : SETTLED);
}

void
sweep_begin(const Part *marker)
{
	for (Target *target = marker->description->copy->targets; target; target = target->next)
	{
		if (!target->exists || marker->description->is_history)
			continue;

		/* A table that was dropped may have left some. */
		sql_run("DELETE FROM %s WHERE target = %lld", sql_own("unseen"), number_of(target));
		if (marker->description->njoined > 0)
			begin_with_key(target, marker);
		else
			begin_without_key(target, marker->description);
		state_update(target, "incomplete = 0");
		target->incomplete = false;
	}
}

void
sweep_spare(const Part *part, const char *staged)
{
	Target *target = part->target;
	const char *print;
	const char *key;

	if (!sweep_is_open(target))
		return;
	key = digest(target, part->description, true, &print);
	if (strcmp(strchrnul(target->sweep, ' '), print) != 0)
		sweep_forget(target);
	else
		sql_run(dialect.delete_joined, sql_own("unseen"), staged,
				scratch_format("t.target = %lld AND t.digest = %s", number_of(target), key));
}

void
sweep_end(const Part *marker)
{
	const Description *description = marker->description;

	for (Target *target = description->copy->targets; target; target = target->next)
	{
		const char *unseen = scratch_format("SELECT digest FROM %s WHERE target = %lld",
											sql_own("unseen"), number_of(target));
		const char *flag;
		const char *print;
		const char *key;

		if (!target->exists || !sweep_is_open(target))
			continue;
		flag = deleted_flag(target, description);
		key = digest(target, description, false, &print);
		if (!description->keeps_deleted &&
			strcmp(target->sweep, scratch_format("%lld%s", (long long) marker->backfill, print)) ==
				0 &&
			sql_query("%s LIMIT 1", unseen).count > 0)
			sql_run("%s WHERE %s IN (%s)",
					flag ? scratch_format("UPDATE %s SET %s = TRUE", target->sql, flag)
						 : scratch_format("DELETE FROM %s", target->sql),
					key, unseen);
		sweep_forget(target);
	}
}
