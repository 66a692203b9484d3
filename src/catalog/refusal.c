/* An event that could not be delivered, as it is stored until a later worker has dealt with it. */
#include "postgres.h"

#include "catalog/refusal.h"
#include "catalog/store.h"

/* Each counts as not yet met, since what was done about it may not have been stored. */
List *
refusals_load(RunId run)
{
	Snapshot snapshot = store_snapshot_begin();
	StoreScan scan = store_scan_begin("_refusal", NULL, InvalidOid, snapshot);
	List *refusals = NIL;

	while (store_scan_next(&scan))
	{
		Refusal *refusal;

		if (DatumGetInt64(store_get(&scan, "run")) != run)
			continue;
		refusal = palloc(sizeof(Refusal));
		*refusal = (Refusal){.event = store_get_text(&scan, "event"),
							 .of_change = DatumGetBool(store_get(&scan, "of_change")),
							 .print = DatumGetUInt64(store_get(&scan, "print")),
							 .size = DatumGetInt64(store_get(&scan, "size")),
							 .reason = store_get_text(&scan, "reason"),
							 .skipped = DatumGetBool(store_get(&scan, "skipped"))};
		refusals = lappend(refusals, refusal);
	}
	store_snapshot_end(snapshot);
	return refusals;
}
