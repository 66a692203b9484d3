/*
 * Holds the latest change of each key until a flush.
 *
 * Rows are held as encoded columns, since a Datum cannot be encoded once its snapshot is gone. A
 * flush thus needs no transaction. It does need the envelopes, so it must come before one is freed.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/ilist.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compaction/compactor.h"

/* Kept between flushes. Having the kernel map it anew each time took a third of the CPU. */
#define KEPT_BYTES (32 * 1024 * 1024)
#define EXPECTED_KEYS 32768

typedef struct Entry
{
	char *identity; /* the topic and the key */
	dlist_node link;
	Envelope *envelope;
	Change change; /* its rows are encoded, and ours */
	Transaction transaction;
	int64 bytes;
} Entry;

struct Compactor
{
	Sink *sink;
	void (*emitted)(void);
	Source source;
	Held held;

	/* All that is held lives here. Most pipelines never need it, so it is made late. */
	MemoryContext memory;
	HTAB *entries;
	dlist_head order; /* of their latest changes */
};

static uint32
hash_identity(const void *key, Size size)
{
	const char *identity = *(char *const *) key;

	return hash_bytes((const unsigned char *) identity, (int) strlen(identity));
}

static int
compare_identities(const void *a, const void *b, Size size)
{
	return strcmp(*(char *const *) a, *(char *const *) b);
}

static void
begin_anew(Compactor *compactor)
{
	HASHCTL control = {.keysize = sizeof(char *),
					   .entrysize = sizeof(Entry),
					   .hash = hash_identity,
					   .match = compare_identities,
					   .hcxt = compactor->memory};

	MemoryContextReset(compactor->memory);
	compactor->entries = hash_create("cdc_decoder keys", EXPECTED_KEYS, &control,
									 HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	dlist_init(&compactor->order);
	compactor->held = (Held){0};
}

Compactor *
compactor_create(Sink *sink, const char *database_name, void (*emitted)(void))
{
	Compactor *compactor = palloc(sizeof(Compactor));

	*compactor = (Compactor){.sink = sink, .emitted = emitted};
	source_init(&compactor->source, database_name);
	return compactor;
}

const Held *
compactor_held(const Compactor *compactor)
{
	return &compactor->held;
}

static void
free_row(const Row *row)
{
	if (row)
		encoded_row_free(unconstify(Row *, row));
}

/* The later change wins. An update keeps what it lacks, and the old row that consumers last saw. */
static void
merge(const Change *earlier, Change *later)
{
	if (later->op == OP_UPDATE)
	{
		if (earlier->after)
			encoded_row_fill(unconstify(Row *, later->after), unconstify(Row *, earlier->after));
		free_row(later->before);
		later->before = earlier->before;
	}
	else
		free_row(earlier->before);
	free_row(earlier->after);
	free_row(earlier->rekeyed);
}

static int64
row_bytes(const Row *row)
{
	return row ? encoded_row_bytes(row) : 0;
}

/* The change must have a key. Leaks into the current memory context. */
void
compactor_add(Compactor *compactor, Envelope *envelope, const Change *change,
			  const Transaction *transaction)
{
	char *identity = envelope_identity(envelope, change->after ? change->after : change->before);
	Change encoded = *change;
	Entry *entry;

	if (compactor->memory == NULL)
	{
		compactor->memory =
			AllocSetContextCreate(GetMemoryChunkContext(compactor), "cdc_decoder compaction",
								  KEPT_BYTES, ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
		begin_anew(compactor);
	}
	entry = hash_search(compactor->entries, &identity, HASH_FIND, NULL);

	/* Partitions share a topic, but need not have their columns under the same rules. */
	if (entry && entry->envelope != envelope)
	{
		compactor_flush(compactor);
		entry = NULL;
	}

	encoded.before = envelope_encode(envelope, change->before, compactor->memory);
	encoded.after = envelope_encode(envelope, change->after, compactor->memory);
	encoded.rekeyed = envelope_encode(envelope, change->rekeyed, compactor->memory);
	if (entry)
	{
		merge(&entry->change, &encoded);
		dlist_delete(&entry->link);
		compactor->held.bytes -= entry->bytes;
		if (entry->transaction.origin)
			pfree(unconstify(char *, entry->transaction.origin));
	}
	else
	{
		identity = MemoryContextStrdup(compactor->memory, identity);
		entry = hash_search(compactor->entries, &identity, HASH_ENTER, NULL);
		if (compactor->held.rows++ == 0)
			compactor->held.since = GetCurrentTimestamp();
	}

	entry->envelope = envelope;
	entry->change = encoded;
	entry->transaction = *transaction;
	if (transaction->origin)
		entry->transaction.origin = MemoryContextStrdup(compactor->memory, transaction->origin);
	entry->bytes =
		row_bytes(encoded.before) + row_bytes(encoded.after) + row_bytes(encoded.rekeyed);
	compactor->held.bytes += entry->bytes;
	dlist_push_tail(&compactor->order, &entry->link);
}

/* Until it returns, all of it still counts as held. */
void
compactor_flush(Compactor *compactor)
{
	MemoryContext scratch;
	MemoryContext outer;
	dlist_iter iterator;

	if (compactor->held.rows == 0)
		return;

	scratch = AllocSetContextCreate(compactor->memory, "cdc_decoder flush", ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(scratch);
	dlist_foreach (iterator, &compactor->order)
	{
		Entry *entry = dlist_container(Entry, link, iterator.cur);

		source_begin(&compactor->source, &entry->transaction, false);
		envelope_emit(entry->envelope, &entry->change, &compactor->source, compactor->sink);
		compactor->emitted();
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	begin_anew(compactor);
}
