/* Opens a relation that the historic catalog names, if its file is still there to be read. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "capture/current_file.h"
#include "catalog/store.h"

/* Is the file that the historic catalog names still the relation's? */
static bool
file_is_current(Relation historic)
{
	Relation catalog = table_open(RelationRelationId, AccessShareLock);
	Snapshot today = store_snapshot_begin();
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool current;

	ScanKeyInit(&key, Anum_pg_class_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(RelationGetRelid(historic)));
	scan = systable_beginscan(catalog, ClassOidIndexId, true, today, 1, &key);
	tuple = systable_getnext(scan);
	current = tuple &&
			  ((Form_pg_class) GETSTRUCT(tuple))->relfilenode == historic->rd_rel->relfilenode &&
			  ((Form_pg_class) GETSTRUCT(tuple))->reltablespace == historic->rd_rel->reltablespace;
	systable_endscan(scan);
	store_snapshot_end(today);
	table_close(catalog, AccessShareLock);
	return current;
}

/* The lock goes at once, since the worker may go on to wait for its destination. */
void
close_and_unlock(Relation relation)
{
	Oid relid = RelationGetRelid(relation);

	RelationClose(relation);
	UnlockRelationOid(relid, AccessShareLock);
}

/* Returns NULL rather than wait: decoding must not stall behind today's DDL. */
Relation
open_if_current(Oid relid)
{
	Relation relation;

	if (!ConditionalLockRelationOid(relid, AccessShareLock))
		return NULL;
	relation = RelationIdGetRelation(relid);
	if (relation == NULL)
		UnlockRelationOid(relid, AccessShareLock);
	else if (!file_is_current(relation))
	{
		close_and_unlock(relation);
		relation = NULL;
	}
	return relation;
}
