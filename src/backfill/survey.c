/*
 * Finds what a transaction did to captured tables without row events.
 *
 * Its commit record names the relations whose definitions it touched. Each is looked at just before
 * the record is decoded and just after, so nothing runs in the application's own transaction.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "replication/snapbuild.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "backfill/renames.h"
#include "backfill/survey.h"
#include "capture/current_file.h"
#include "capture/visit.h"
#include "catalog/coverage.h"
#include "format/encoder.h"

typedef struct Facts
{
	bool exists;
	NameData name;
	Oid namespace;
	bool is_logged;
	bool has_rows;
	int natts;
	Oid file;

	/* Of a relation that holds rows. */
	List *columns; /* the names of those that are sent */
	char *key;

	Oid table; /* whose rule covers it; invalid if none does */
	bool is_held;
} Facts;

typedef struct Subject
{
	Oid relid;
	Facts before;
	bool rewritten;
	bool rows_missed; /* they were written while it was not covered */
} Subject;

/* All is NULL outside a survey. */
static struct
{
	LogicalDecodingContext *context;
	MemoryContext memory;
	TransactionId xid;
	HTAB *subjects;
	List *schemas;
	List *labels;
	List *gaps;
} survey;

/* Leaves out a table that was added with this transaction or later, and so is backfilled anyway. */
static bool
find_rule(Oid relid, PipelineTable *rule)
{
	return coverage_find(plugin_configuration(survey.context)->pipeline, coverage_lineage(relid),
						 rule) &&
		   rule->start.added_by != survey.xid &&
		   rule->start.lsn <= survey.context->reader->ReadRecPtr;
}

static CapturedRelation *
planned(Oid relid)
{
	Relation relation = RelationIdGetRelation(relid);
	CapturedRelation *captured = plan_cache_get(plugin_plans(survey.context), relation);

	RelationClose(relation);
	return captured;
}

static void
describe_columns(Facts *facts, const TablePlan *plan)
{
	MemoryContext outer = MemoryContextSwitchTo(survey.memory);
	const Shape *shape = plan->shape;

	for (int i = bms_next_member(plan->published, -1); i >= 0;
		 i = bms_next_member(plan->published, i))
		facts->columns = lappend(facts->columns, makeString(pstrdup(shape->columns[i].name)));
	facts->key = "";
	for (int k = 0; k < shape->nkeys; k++)
	{
		const Column *column = &shape->columns[shape->keys[k]];

		facts->key =
			psprintf("%s %s %s", facts->key, quote_identifier(column->name),
					 encoder_schema(
						 encoder_create(column->type, column->typmod, plan->options, true), false));
	}
	MemoryContextSwitchTo(outer);
}

static Facts
look_at(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Facts facts = {0};
	Form_pg_class class;
	PipelineTable rule;

	if (!HeapTupleIsValid(tuple))
		return facts;
	class = (Form_pg_class) GETSTRUCT(tuple);
	facts = (Facts){.exists = (class->relkind == RELKIND_RELATION ||
							   class->relkind == RELKIND_PARTITIONED_TABLE) &&
							  class->relpersistence != RELPERSISTENCE_TEMP &&
							  !OidIsValid(class->relrewrite),
					.name = class->relname,
					.namespace = class->relnamespace,
					.is_logged = class->relpersistence == RELPERSISTENCE_PERMANENT,
					.has_rows = class->relkind == RELKIND_RELATION,
					.natts = class->relnatts,
					.file = class->relfilenode};
	ReleaseSysCache(tuple);

	if (facts.exists && find_rule(relid, &rule))
	{
		CapturedRelation *captured = facts.has_rows ? planned(relid) : NULL;

		facts.table = rule.relid;
		facts.is_held = captured && captured->plan && relation_is_held(captured);
		if (captured && captured->plan)
			describe_columns(&facts, captured->plan);
	}
	return facts;
}

static Subject *
subject_of(Oid relid)
{
	bool found;
	Subject *subject = hash_search(survey.subjects, &relid, HASH_ENTER, &found);

	if (!found)
		*subject = (Subject){.relid = relid, .before = look_at(relid)};
	return subject;
}

/* Call before a commit record of this database is decoded. */
void
survey_begin(LogicalDecodingContext *context, TransactionId xid,
			 const xl_xact_parsed_commit *commit)
{
	HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Subject)};
	bool schemas_touched = false;
	bool labels_touched = false;

	if (commit->nmsgs == 0 ||
		SnapBuildCurrentState(context->snapshot_builder) != SNAPBUILD_CONSISTENT ||
		SnapBuildXactNeedsSkip(context->snapshot_builder, context->reader->ReadRecPtr))
		return;

	survey.context = context;
	survey.xid = xid;
	survey.memory = control.hcxt =
		AllocSetContextCreate(TopMemoryContext, "cdc_decoder survey", ALLOCSET_DEFAULT_SIZES);
	survey.subjects =
		hash_create("cdc_decoder survey", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	visit_begin(context);
	plugin_refresh(context, NULL);
	for (int i = 0; i < commit->nmsgs; i++)
	{
		const SharedInvalidationMessage *message = &commit->msgs[i];

		if (message->id == SHAREDINVALRELCACHE_ID && message->rc.relId >= FirstNormalObjectId)
			subject_of(message->rc.relId);
		schemas_touched |= message->id == NAMESPACEOID;
		labels_touched |= message->id == ENUMOID;
	}
	MemoryContextSwitchTo(survey.memory);
	survey.schemas = schemas_touched ? names_of_schemas() : NIL;
	survey.labels = labels_touched ? names_of_labels() : NIL;
	visit_end();
}

/* During the replay. Of a table that it creates, what counts is how the first row found it. */
void
survey_see_row(Relation stored)
{
	Oid rewritten = stored->rd_rel->relrewrite;
	Subject *subject;

	if (survey.subjects == NULL)
		return;
	subject = subject_of(OidIsValid(rewritten) ? rewritten : RelationGetRelid(stored));
	if (OidIsValid(rewritten))
	{
		subject->rewritten = true;
		return;
	}
	if (!subject->before.exists)
		subject->before = look_at(subject->relid);
	subject->rows_missed |= plan_cache_get(plugin_plans(survey.context), stored)->plan == NULL;
}

/* Several of one kind in one table become one for the whole table. */
static void
add_gap(GapKind kind, const PipelineTable *rule, Oid relid)
{
	MemoryContext outer;
	ListCell *cell;
	Gap *gap;

	/* An outbox's rows are events, which are not to happen again. */
	if (rule->options->format == FORMAT_OUTBOX && kind != GAP_ARRIVED && kind != GAP_HELD)
		return;
	foreach (cell, survey.gaps)
	{
		gap = lfirst(cell);
		if (gap->table == rule->relid && gap->kind == kind && kind != GAP_ARRIVED)
		{
			gap->part = InvalidOid;
			return;
		}
	}

	outer = MemoryContextSwitchTo(survey.memory);
	gap = palloc(sizeof(Gap));
	*gap = (Gap){.kind = kind,
				 .table = rule->relid,
				 .part = relid == rule->relid ? InvalidOid : relid,
				 .is_over = kind == GAP_HELD,
				 .wants_backfill = options_want_backfill(rule->options)};
	survey.gaps = lappend(survey.gaps, gap);
	MemoryContextSwitchTo(outer);
}

static bool
is_surely_empty(Oid relid, const Facts *facts)
{
	Relation relation = facts->has_rows ? open_if_current(relid) : NULL;
	bool empty = relation && RelationGetNumberOfBlocks(relation) == 0;

	if (relation)
		close_and_unlock(relation);
	return empty;
}

/* One with a default, or one that takes the name of a column whose values were sent. */
static bool
publishes_new_column(Oid relid, const Facts *before, const Facts *after)
{
	const TablePlan *plan = planned(relid)->plan;
	Relation relation = RelationIdGetRelation(relid);
	bool found = false;

	for (int i = 0; plan && i < plan->shape->ncolumns; i++)
	{
		const Column *column = &plan->shape->columns[i];
		Form_pg_attribute attribute =
			TupleDescAttr(RelationGetDescr(relation), column->stored_attnum - 1);

		if (column->stored_attnum > before->natts && bms_is_member(i, plan->published))
			found |= attribute->atthasmissing ||
					 (attribute->atthasdef && after->file != before->file) ||
					 list_member(before->columns, makeString(column->name));
	}
	RelationClose(relation);
	return found;
}

static bool
same_topic(const Facts *a, const Facts *b, const Options *options)
{
	return a->namespace == b->namespace &&
		   (options->alias || strcmp(NameStr(a->name), NameStr(b->name)) == 0);
}

/* Its topic has the rows of a table that this transaction dropped. */
static bool
takes_a_topic(const Facts *after, List *dropped, const Options *options)
{
	ListCell *cell;

	foreach (cell, dropped)
		if (same_topic(lfirst(cell), after, options))
			return true;
	return false;
}

static void
judge_departure(const Subject *subject, const Facts *after)
{
	Oid table = subject->before.table;
	PipelineTable rule;

	if (OidIsValid(table) && table != subject->relid && table != after->table &&
		get_rel_name(table) && find_rule(table, &rule) && rule.relid == table &&
		!rule.options->topic_per_partition && !plan_ignores(rule.options, OP_TRUNCATE))
		add_gap(GAP_PARTITION_REMOVED, &rule, table);
}

static void
judge(const Subject *subject, List *dropped)
{
	Oid relid = subject->relid;
	const Facts *before = &subject->before;
	Facts after = look_at(relid);
	PipelineTable rule;

	judge_departure(subject, &after);
	if (!OidIsValid(after.table) || !find_rule(relid, &rule))
		return;

	if ((relid == rule.relid || rule.options->topic_per_partition) &&
		((before->table == after.table && !same_topic(before, &after, rule.options)) ||
		 takes_a_topic(&after, dropped, rule.options)))
		add_gap(GAP_RENAMED, &rule, relid);
	else if (before->is_held && !after.is_held)
		add_gap(GAP_HELD, &rule, rule.relid);
	else if (!before->exists)
		return;
	else if (before->table != after.table || subject->rows_missed)
	{
		if (!is_surely_empty(relid, &after))
			add_gap(GAP_ARRIVED, &rule, relid);
	}
	else if (before->key && after.key && *after.key && strcmp(before->key, after.key) != 0 &&
			 !is_surely_empty(relid, &after))
		add_gap(GAP_REKEYED, &rule, rule.relid);
	else if (subject->rewritten || (after.is_logged && !before->is_logged))
		add_gap(GAP_REWRITTEN, &rule, relid);
	else if (after.has_rows && after.natts > before->natts &&
			 publishes_new_column(relid, before, &after) && !is_surely_empty(relid, &after))
		add_gap(GAP_COLUMN_ADDED, &rule, relid);
}

/* No relation is told that its schema, or a value of an enum, has another name. */
static void
judge_renames(void)
{
	List *schemas = survey.schemas ? names_changed(survey.schemas, names_of_schemas()) : NIL;
	List *enums = survey.labels ? names_changed(survey.labels, names_of_labels()) : NIL;
	List *relids = schemas || enums ? coverage_candidates() : NIL;
	ListCell *cell;

	foreach (cell, relids)
	{
		Oid relid = lfirst_oid(cell);
		PipelineTable rule;

		if (!find_rule(relid, &rule))
			continue;
		if (list_member_oid(schemas, get_rel_namespace(relid)) &&
			plan_table_of(relid, &rule) == relid)
			add_gap(GAP_RENAMED, &rule, relid);
		else if (relid == rule.relid && relation_uses_types(relid, enums))
			add_gap(GAP_LABEL_RENAMED, &rule, relid);
	}
}

/* Call after the record is decoded. The gaps are handed over outside any visit. */
void
survey_end(void (*found)(const Gap *gap))
{
	HASH_SEQ_STATUS scan;
	List *dropped = NIL;
	List *subjects = NIL;
	Subject *subject;
	ListCell *cell;

	if (survey.subjects == NULL)
		return;

	visit_begin(survey.context);
	hash_seq_init(&scan, survey.subjects);
	while ((subject = hash_seq_search(&scan)) != NULL)
	{
		subjects = lappend(subjects, subject);
		if (subject->before.table == subject->relid && get_rel_name(subject->relid) == NULL)
			dropped = lappend(dropped, &subject->before);
	}
	foreach (cell, subjects)
		judge(lfirst(cell), dropped);
	judge_renames();
	visit_end();

	foreach (cell, survey.gaps)
		found(lfirst(cell));
	MemoryContextDelete(survey.memory);
	memset(&survey, 0, sizeof(survey));
}
