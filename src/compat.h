/* What differs between PostgreSQL 15 and 18. No other file looks at the version. */
#ifndef CDC_COMPAT_H
#define CDC_COMPAT_H

#include "replication/slot.h"
#include "utils/wait_event.h"

#if PG_VERSION_NUM < 150000
#error "cdc_decoder needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define compat_builder_snapshot(builder) SnapBuildGetOrBuildSnapshot(builder)
#define compat_slot_is_invalidated(slot) ((slot)->data.invalidated != RS_INVAL_NONE)
#else
#define compat_builder_snapshot(builder) SnapBuildGetOrBuildSnapshot(builder, InvalidTransactionId)
#define compat_slot_is_invalidated(slot) (!XLogRecPtrIsInvalid((slot)->data.invalidated_at))
#endif

#if PG_VERSION_NUM >= 170000
#define compat_change_tuple(tuple) (tuple)
#define compat_slot_create(name) ReplicationSlotCreate(name, true, RS_EPHEMERAL, false, true, false)
#define compat_slot_fail_over(slot) ((slot)->data.failover = true)
#define compat_standby_slots_have(lsn) StandbySlotsHaveCaughtup(lsn, DEBUG1)
#define COMPAT_DSHASH_COPY .copy_function = dshash_memcpy,
#define WAIT_EVENT(name)                                                                           \
	({                                                                                             \
		static uint32 event = 0;                                                                   \
		event != 0 ? event : (event = WaitEventExtensionNew("CdcDecoder" name));                   \
	})
#else
#define compat_change_tuple(buffer) ((buffer) ? &(buffer)->tuple : NULL)
#define compat_slot_create(name) ReplicationSlotCreate(name, true, RS_EPHEMERAL, false)
#define compat_slot_fail_over(slot) ((void) 0)
#define compat_standby_slots_have(lsn) true
#define COMPAT_DSHASH_COPY
#define WAIT_EVENT(name) PG_WAIT_EXTENSION
#endif

#if PG_VERSION_NUM >= 180000
#define compat_slot_acquire(name) ReplicationSlotAcquire(name, true, false)
#define compat_base64(bytes, size, out, room)                                                      \
	pg_b64_encode((const uint8 *) (bytes), size, out, room)
#define compat_attribute_is_virtual(attribute)                                                     \
	((attribute)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
/* A NOT NULL constraint can be NOT VALID, and then older rows hold nulls. */
#define compat_attribute_is_not_null(desc, index)                                                  \
	(TupleDescCompactAttr(desc, index)->attnullability == ATTNULLABLE_VALID)
#else
#define compat_slot_acquire(name) ReplicationSlotAcquire(name, true)
#define compat_base64(bytes, size, out, room) pg_b64_encode((const char *) (bytes), size, out, room)
#define compat_attribute_is_virtual(attribute) false
#define compat_attribute_is_not_null(desc, index) (TupleDescAttr(desc, index)->attnotnull)
#endif

#endif
