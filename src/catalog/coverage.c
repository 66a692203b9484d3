/*
 * Which of a pipeline's tables, if any, a relation's rows belong to. All of it goes by the catalog
 * snapshot in force, so it serves decoding and the views alike.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "catalog/coverage.h"

/* The relation, and then its ancestors from the nearest up. */
List *
coverage_lineage(Oid relid)
{
	return lcons_oid(relid, get_rel_relispartition(relid) ? get_partition_ancestors(relid) : NIL);
}

/*
 * The relation, and all that it is a partition of or inherits from: whose column rules it is
 * under.
 */
List *
coverage_ancestry(Oid relid)
{
	Relation inherits = table_open(InheritsRelationId, AccessShareLock);
	List *relids = list_make1_oid(relid);

	for (int i = 0; i < list_length(relids); i++)
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple tuple;

		ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
					ObjectIdGetDatum(list_nth_oid(relids, i)));
		scan = systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
		while (HeapTupleIsValid(tuple = systable_getnext(scan)))
			relids =
				list_append_unique_oid(relids, ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent);
		systable_endscan(scan);
	}
	table_close(inherits, AccessShareLock);
	return relids;
}

static bool
is_table(char relkind)
{
	return relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE;
}

/* A schema is known by its name, and by its OID for what it held under an earlier one. */
static const PipelineSchema *
schema_of(const Pipeline *pipeline, Oid relid)
{
	Oid namespace = get_rel_namespace(relid);
	char *name = get_namespace_name(namespace);
	ListCell *cell;

	foreach (cell, pipeline->schemas)
	{
		const PipelineSchema *schema = lfirst(cell);

		if (schema->namespace == namespace || (name && strcmp(schema->name, name) == 0))
			return schema;
	}
	return NULL;
}

static bool
is_excepted(const Pipeline *pipeline, const PipelineSchema *schema, Oid relid)
{
	char *name = get_rel_name(relid);
	ListCell *cell;

	foreach (cell, schema ? schema->except_names : NIL)
		if (name && strcmp(lfirst(cell), name) == 0)
			return true;
	return list_member_oid(pipeline->excepted, relid);
}

static bool
find_through_schema(const Pipeline *pipeline, List *lineage, PipelineTable *rule)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, lineage)
	{
		Oid relid = lfirst_oid(cell);
		const PipelineSchema *schema = schema_of(pipeline, relid);

		if (schema == NULL)
			continue;

		/* Such as PostGIS's spatial_ref_sys, which is no user's data. */
		if (!is_table(get_rel_relkind(relid)) ||
			OidIsValid(getExtensionOfObject(RelationRelationId, relid)))
			return false;
		if (is_excepted(pipeline, schema, relid))
			return false;
		*rule = (PipelineTable){
			.relid = relid, .options = pipeline->options, .found = true, .start = schema->start};
		found = true;
	}
	return found;
}

/* A table that was added goes before one that is found in a schema, and then the topmost. */
bool
coverage_find(const Pipeline *pipeline, List *lineage, PipelineTable *rule)
{
	for (int i = list_length(lineage) - 1; i >= 0; i--)
	{
		const PipelineTable *table = pipeline_table(pipeline, list_nth_oid(lineage, i));

		if (table == NULL)
			continue;

		/* An exception for a partition holds, however its table came to be captured. */
		while (--i >= 0 && pipeline->schemas != NIL)
			if (is_excepted(pipeline, schema_of(pipeline, list_nth_oid(lineage, i)),
							list_nth_oid(lineage, i)))
				return false;
		*rule = *table;
		return true;
	}
	return pipeline->schemas != NIL && find_through_schema(pipeline, lineage, rule);
}

/* The OIDs of all tables that a pipeline could cover. */
List *
coverage_candidates(void)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *relids = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

		if (class->oid >= FirstNormalObjectId && is_table(class->relkind) &&
			class->relpersistence != RELPERSISTENCE_TEMP && !OidIsValid(class->relrewrite))
			relids = lappend_oid(relids, class->oid);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return relids;
}
