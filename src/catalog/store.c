/* Reads the extension's own tables, without SQL and so without regard to any session setting. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "catalog/store.h"

bool
store_exists(void)
{
	return OidIsValid(get_extension_oid(EXTENSION_NAME, true));
}

/* The library and the SQL are written for each other. Returns what to do if they differ, or NULL.
 */
char *
store_version_problem(void)
{
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;
	char *version = NULL;
	bool is_null;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
				CStringGetDatum(EXTENSION_NAME));
	scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
	if ((row = systable_getnext(scan)) != NULL)
		version = TextDatumGetCString(heap_getattr(row, Anum_pg_extension_extversion,
												   RelationGetDescr(extensions), &is_null));
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);
	if (version == NULL || strcmp(version, CDC_VERSION) == 0 || creating_extension)
		return NULL;
	return psprintf(
		"The extension has version %s in this database, but the server has loaded %s. %s", version,
		CDC_VERSION,
		strverscmp(version, CDC_VERSION) < 0
			? "Run ALTER EXTENSION cdc_decoder UPDATE."
			: psprintf("Install version %s, and restart the server.", version));
}

bool
store_owns(Oid relid)
{
	Oid extension = get_extension_oid(EXTENSION_NAME, true);

	return OidIsValid(extension) && getExtensionOfObject(RelationRelationId, relid) == extension;
}

Oid
store_relid(const char *table)
{
	Oid relid = InvalidOid;

	if (store_exists())
		relid = get_relname_relid(table, get_namespace_oid(EXTENSION_SCHEMA, false));
	if (!OidIsValid(relid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("extension \"%s\" is not installed in this database", EXTENSION_NAME));
	return relid;
}

/* Sees all that is committed, and the caller's own writes, at any isolation level. */
Snapshot
store_snapshot_begin(void)
{
	InvalidateCatalogSnapshot();
	return RegisterSnapshot(GetNonHistoricCatalogSnapshot(RelationRelationId));
}

void
store_snapshot_end(Snapshot snapshot)
{
	UnregisterSnapshot(snapshot);
	InvalidateCatalogSnapshot();
}

/*
 * Scans one pipeline's rows, or with NULL all rows. Every table has the pipeline's name as its
 * first column, and as the first column of its primary key. A valid OID narrows the scan to one
 * table, for those that have it as their second column.
 */
StoreScan
store_scan_begin(const char *table, const char *pipeline, Oid relid, Snapshot snapshot)
{
	StoreScan scan = {.relation = table_open(store_relid(table), AccessShareLock)};
	ScanKeyData keys[2];
	int nkeys = 0;

	if (pipeline)
		ScanKeyInit(&keys[nkeys++], 1, BTEqualStrategyNumber, F_TEXTEQ,
					CStringGetTextDatum(pipeline));
	if (OidIsValid(relid))
		ScanKeyInit(&keys[nkeys++], 2, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan.scan = systable_beginscan(scan.relation, RelationGetReplicaIndex(scan.relation), true,
								   snapshot, nkeys, keys);
	return scan;
}

/*
 * The scan ends with its last row. So does the lock, because a decoding process may go on to
 * wait for its destination for hours.
 */
bool
store_scan_next(StoreScan *scan)
{
	scan->row = systable_getnext(scan->scan);
	if (HeapTupleIsValid(scan->row))
		return true;
	systable_endscan(scan->scan);
	table_close(scan->relation, AccessShareLock);
	return false;
}

/* Returns zero for NULL. */
Datum
store_get(const StoreScan *scan, const char *column)
{
	TupleDesc desc = RelationGetDescr(scan->relation);
	int attnum = SPI_fnumber(desc, column);
	bool isnull;
	Datum value;

	if (attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the installed extension does not match the %s library", EXTENSION_NAME),
				errhint("Run ALTER EXTENSION %s UPDATE.", EXTENSION_NAME));
	value = heap_getattr(scan->row, attnum, desc, &isnull);
	return isnull ? (Datum) 0 : value;
}

char *
store_get_text(const StoreScan *scan, const char *column)
{
	Datum value = store_get(scan, column);

	return value ? TextDatumGetCString(value) : NULL;
}
