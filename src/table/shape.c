/*
 * A table's names, columns and key, as of the catalog snapshot in force. Nothing here takes a
 * lock on a user's relation, so decoding never waits for today's DDL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "table/shape.h"

static char *
default_expression(TupleDesc desc, Form_pg_attribute attribute)
{
	if (!attribute->atthasdef)
		return NULL;
	for (int i = 0; i < desc->constr->num_defval; i++)
		if (desc->constr->defval[i].adnum == attribute->attnum)
			return pstrdup(desc->constr->defval[i].adbin);
	return NULL;
}

static Bitmapset *
attnums_used_by(const char *expression)
{
	List *variables = pull_var_clause(stringToNode(expression), 0);
	Bitmapset *attnums = NULL;
	ListCell *cell;

	foreach (cell, variables)
		if (((Var *) lfirst(cell))->varattno > 0)
			attnums = bms_add_member(attnums, ((Var *) lfirst(cell))->varattno);
	return attnums;
}

/* What a generated column is computed from, by the table's numbers. A partition has its own say. */
static Bitmapset *
sources_of(Relation table, Relation stored, AttrNumber stored_attnum)
{
	TupleDesc desc = RelationGetDescr(stored);
	Form_pg_attribute attribute = TupleDescAttr(desc, stored_attnum - 1);
	Bitmapset *used;
	Bitmapset *sources = NULL;

	if (!attribute->attgenerated || !attribute->atthasdef)
		return NULL;
	used = attnums_used_by(default_expression(desc, attribute));
	for (int attnum = bms_next_member(used, 0); attnum > 0; attnum = bms_next_member(used, attnum))
		sources =
			bms_add_member(sources, get_attnum(RelationGetRelid(table),
											   NameStr(TupleDescAttr(desc, attnum - 1)->attname)));
	return sources;
}

static void
read_columns(Shape *shape, Relation table, Relation stored)
{
	TupleDesc desc = RelationGetDescr(table);

	shape->columns = palloc0(desc->natts * sizeof(Column));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		Column *column = &shape->columns[shape->ncolumns];

		if (attribute->attisdropped || compat_attribute_is_virtual(attribute))
			continue;
		column->name = pstrdup(NameStr(attribute->attname));
		column->type = attribute->atttypid;
		column->typmod = attribute->atttypmod;
		column->length = attribute->attlen;
		column->by_value = attribute->attbyval;
		column->not_null = compat_attribute_is_not_null(desc, i);
		column->is_nested = TupleDescAttr(desc, i)->attndims > 1;
		column->collation = attribute->attcollation;
		if (!attribute->attgenerated)
			column->default_expression = default_expression(desc, attribute);
		column->attnum = column->stored_attnum = attribute->attnum;
		if (stored != table)
			column->stored_attnum = get_attnum(RelationGetRelid(stored), column->name);
		if (column->stored_attnum == InvalidAttrNumber)
			elog(ERROR, "partition %s lacks column \"%s\"", shape->stored_name, column->name);
		column->computed_from = sources_of(table, stored, column->stored_attnum);
		column->in_identity = shape->full_identity;
		shape->ncolumns++;
	}
}

static int
find_column(const Shape *shape, const char *name)
{
	for (int i = 0; i < shape->ncolumns; i++)
		if (strcmp(shape->columns[i].name, name) == 0)
			return i;
	return -1;
}

/* For a name that a user typed: its case need not match if that leaves no doubt. -1 is none. */
int
shape_find_typed_column(const Shape *shape, const char *name)
{
	int found = find_column(shape, name);
	int alike = 0;

	if (found >= 0)
		return found;
	for (int i = 0; i < shape->ncolumns; i++)
		if (pg_strcasecmp(shape->columns[i].name, name) == 0)
		{
			found = i;
			alike++;
		}
	return alike == 1 ? found : -1;
}

/* Returns the columns of an index that gives each row a key of its own, or else NIL. */
static List *
unique_columns(const Shape *shape, Oid index_oid, bool *is_primary, bool *is_deferrable)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index_oid));
	Form_pg_index index;
	List *columns = NIL;
	bool usable;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index_oid);
	index = (Form_pg_index) GETSTRUCT(tuple);
	*is_primary = index->indisprimary;
	*is_deferrable = !index->indimmediate;
	usable = index->indisunique && index->indisvalid &&
			 (index->indimmediate || index->indisprimary) &&
			 heap_attisnull(tuple, Anum_pg_index_indpred, NULL);

	for (int i = 0; usable && i < index->indnkeyatts; i++)
	{
		AttrNumber attnum = index->indkey.values[i];
		int column =
			attnum > 0 ? find_column(shape, get_attname(index->indrelid, attnum, false)) : -1;

		usable = column >= 0 && (shape->columns[column].not_null || index->indisreplident);
		columns = list_append_unique_int(columns, column);
	}
	ReleaseSysCache(tuple);
	return usable ? columns : NIL;
}

static void
read_identity(Shape *shape, Relation stored)
{
	Oid index_oid = RelationGetReplicaIndex(stored);
	List *columns = NIL;
	ListCell *cell;
	bool ignored;

	if (OidIsValid(index_oid))
		columns = unique_columns(shape, index_oid, &ignored, &ignored);
	foreach (cell, columns)
		shape->columns[lfirst_int(cell)].in_identity = true;
	shape->has_identity = shape->full_identity || columns != NIL;
}

static bool
all_in_identity(const Shape *shape, List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
		if (!shape->columns[lfirst_int(cell)].in_identity)
			return false;
	return true;
}

/*
 * The primary key, or else like Debezium the first unique index by name. Unlike Debezium, an
 * index that the replica identity covers goes first, and one that lets rows share a key is out.
 */
static List *
choose_key(Shape *shape, Relation table)
{
	List *indexes = RelationGetIndexList(table);
	List *best = NIL;
	char *best_name = NULL;
	int best_rank = 0;
	ListCell *cell;

	foreach (cell, indexes)
	{
		bool is_primary;
		bool is_deferrable;
		List *columns = unique_columns(shape, lfirst_oid(cell), &is_primary, &is_deferrable);
		char *name = get_rel_name(lfirst_oid(cell));
		int rank = is_primary ? 3 : all_in_identity(shape, columns) ? 2 : 1;

		if (columns == NIL || rank < best_rank ||
			(rank == best_rank && strcmp(name, best_name) > 0))
			continue;
		best = columns;
		best_name = name;
		best_rank = rank;
		shape->key_is_primary = is_primary;
		shape->key_is_deferrable = is_deferrable;
	}
	if (best_name)
		shape->key_index = pstrdup(quote_identifier(best_name));
	return best;
}

static List *
named_key(Shape *shape, List *names)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		int column = shape_find_typed_column(shape, lfirst(cell));

		if (column < 0)
			shape->missing_key_column = lfirst(cell);
		else
			columns = list_append_unique_int(columns, column);
	}
	return columns;
}

/*
 * The rows of "stored" appear as rows of "table", which is the same relation or an ancestor.
 * Without names for the key's columns, it comes from an index.
 */
Shape *
shape_build(Relation table, Relation stored, List *key_columns)
{
	Shape *shape = palloc0(sizeof(Shape));
	List *key;
	ListCell *cell;

	shape->relid = RelationGetRelid(table);
	shape->schema_name = get_namespace_name(RelationGetNamespace(table));
	shape->table_name = pstrdup(RelationGetRelationName(table));
	shape->stored_name = quote_qualified_identifier(
		get_namespace_name(RelationGetNamespace(stored)), RelationGetRelationName(stored));
	shape->has_rows = stored->rd_rel->relkind != RELKIND_PARTITIONED_TABLE;
	shape->full_identity = stored->rd_rel->relreplident == REPLICA_IDENTITY_FULL;

	read_columns(shape, table, stored);
	read_identity(shape, stored);
	key = key_columns ? named_key(shape, key_columns) : choose_key(shape, table);
	shape->keys = palloc(list_length(key) * sizeof(int));
	foreach (cell, key)
		shape->keys[shape->nkeys++] = lfirst_int(cell);
	if (stored != table)
		shape->key_index = NULL;
	return shape;
}

char *
shape_qualified_name(const Shape *shape)
{
	return quote_qualified_identifier(shape->schema_name, shape->table_name);
}

Problem *
shape_missing_column(const Shape *shape, const char *name, const char *option)
{
	return problem_create(
		true, psprintf("Table %s has no column \"%s\".", shape_qualified_name(shape), name),
		psprintf("Correct the option %s.", option));
}

/* Returns NULL if the WAL says which row, and which key, an update or a delete is about. */
Problem *
shape_identity_problem(const Shape *shape)
{
	const char *detail = NULL;
	const char *identity = "FULL";

	if (shape->key_is_deferrable)
		return problem_create(
			false,
			"Its primary key is deferrable, so one row can take a key before another has left it. A consumer would then lose a row.",
			psprintf(
				"If keys never change like that, run ALTER TABLE %s REPLICA IDENTITY FULL and name them in the table's option key_columns.",
				shape->stored_name));

	if (!shape->has_identity)
		detail = psprintf(
			"Table %s has no replica identity, so the WAL does not say which row an update or a delete is about.",
			shape->stored_name);
	for (int i = 0; i < shape->nkeys && detail == NULL; i++)
		if (!shape->columns[shape->keys[i]].in_identity)
			detail = psprintf("Key column \"%s\" is not in the replica identity of table %s.",
							  shape->columns[shape->keys[i]].name, shape->stored_name);
	if (detail == NULL)
		return NULL;

	if (shape->key_is_primary)
		identity = "DEFAULT";
	else if (shape->key_index)
		identity = psprintf("USING INDEX %s", shape->key_index);
	return problem_create(
		false, detail,
		psprintf(
			"%s ALTER TABLE %s REPLICA IDENTITY %s. If only inserts matter, give cdc.add_table() options => '{\"skip\": \"update,delete\"}'.",
			shape->nkeys == 0 ? "Add a primary key, or run" : "Run", shape->stored_name, identity));
}
