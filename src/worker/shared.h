/* The fixed part of shared memory, and the waking of controllers through it. */
#ifndef CDC_SHARED_H
#define CDC_SHARED_H

#include "lib/dshash.h"
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "storage/lwlock.h"

/* A database that wants a controller. Whoever wants one takes a seat; the controller frees it. */
typedef struct ControllerSeat
{
	Oid database; /* invalid if the seat is free */
	uint64 changes;
	Latch *latch; /* while the controller runs */
	bool started; /* the launcher has tried to start one */
	bool starved; /* for want of a worker slot */
	bool settled; /* it is there to stay */
} ControllerSeat;

/* A worker that wants to hear of commits. Read without a lock; see wal_wait.c. */
typedef struct Listener
{
	Oid database; /* invalid if the entry is free */
	Latch *latch;
	pg_atomic_uint32 asleep;
	pg_atomic_uint64 last_commit;
} Listener;

typedef struct Shared
{
	LWLock *lock; /* guards all but the atomics */
	Latch *launcher;
	bool visit_all; /* a database found no seat */

	/* Commits that changed any configuration. */
	pg_atomic_uint64 changes;

	/* Both have max_worker_processes entries. */
	ControllerSeat *seats;
	Listener *listeners;
	pg_atomic_uint32 listeners_used; /* none beyond these has ever been taken */

	/* See progress.c. */
	int tranche;
	dsa_handle area;
	dshash_table_handle runs;
	dshash_table_handle tables;
	ConditionVariable progressed;
} Shared;

/* NULL unless the library was preloaded. */
extern Shared *shared;

extern void shared_init(void);
extern void shared_require(void);

extern ControllerSeat *shared_take_seat(Oid database);
extern void shared_call_controller(Oid database);
extern void shared_stop_controller(Oid database);
extern void shared_announce_change(void);
extern void shared_wake_controller(void);
extern bool shared_controller_is_starved(void);

#endif
