/* Reads the extension's own tables, without SQL and so without regard to any session setting. */
#ifndef CDC_STORE_H
#define CDC_STORE_H

#include "access/genam.h"
#include "utils/snapshot.h"

#define EXTENSION_NAME "cdc_decoder"
#define EXTENSION_SCHEMA "cdc"

typedef struct StoreScan
{
	Relation relation;
	SysScanDesc scan;
	HeapTuple row;
} StoreScan;

extern bool store_exists(void);
extern char *store_version_problem(void);
extern bool store_owns(Oid relid);
extern Oid store_relid(const char *table);

extern Snapshot store_snapshot_begin(void);
extern void store_snapshot_end(Snapshot snapshot);

extern StoreScan store_scan_begin(const char *table, const char *pipeline, Oid relid,
								  Snapshot snapshot);
extern bool store_scan_next(StoreScan *scan);
extern Datum store_get(const StoreScan *scan, const char *column);
extern char *store_get_text(const StoreScan *scan, const char *column);

#endif
