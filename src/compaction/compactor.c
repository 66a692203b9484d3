/*
 * Holds the latest change of each key until a flush.
 *
 * Rows are held as encoded columns, since a Datum cannot be encoded once its snapshot is gone. A
 * flush thus needs no transaction. It does need the writers, so it must come before one is freed.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/ilist.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "compaction/compactor.h"
#include "format/json.h"

/* Kept between flushes. Having the kernel map it anew each time took a third of the CPU. */
#define KEPT_BYTES (32 * 1024 * 1024)
#define FEWEST_KEYS 256

typedef struct Entry
{
	dlist_node link;
	Writer *writer;
	Change change; /* its rows are encoded, and ours */
	Transaction transaction;
} Entry;

typedef struct Key
{
	Entry *entry;
	uint32 hash;
	char status;
} Key;

static const Row *
keyed_row(const Entry *entry)
{
	return entry->change.after ? entry->change.after : entry->change.before;
}

static uint32
hash_key(const Entry *entry)
{
	const Writer *writer = entry->writer;
	const Row *row = keyed_row(entry);
	uint32 hash = hash_bytes((const unsigned char *) writer->name, (int) strlen(writer->name));

	for (int k = 0; k < writer->nkeys; k++)
		hash = hash_combine(
			hash, hash_bytes((const unsigned char *) encoded_bytes(row, writer->key_slots[k]),
							 row->encoded[writer->key_slots[k]].length));
	return hash;
}

static bool
same_key(const Entry *a, const Entry *b)
{
	if (a->writer->nkeys != b->writer->nkeys || strcmp(a->writer->name, b->writer->name) != 0)
		return false;
	for (int k = 0; k < a->writer->nkeys; k++)
	{
		int in_a = a->writer->key_slots[k];
		int in_b = b->writer->key_slots[k];
		int length = keyed_row(a)->encoded[in_a].length;

		if (length != keyed_row(b)->encoded[in_b].length ||
			memcmp(encoded_bytes(keyed_row(a), in_a), encoded_bytes(keyed_row(b), in_b), length) !=
				0)
			return false;
	}
	return true;
}

#define SH_PREFIX keys
#define SH_ELEMENT_TYPE Key
#define SH_KEY_TYPE Entry *
#define SH_KEY entry
#define SH_HASH_KEY(table, entry) hash_key(entry)
#define SH_EQUAL(table, a, b) same_key(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, key) (key)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Compactor
{
	Sink *sink;
	void (*emitted)(void);
	Source source;
	Held held;

	/* All that is held lives here. Most pipelines never need it, so it is made late. */
	MemoryContext memory;
	keys_hash *keys;
	dlist_head order; /* of their latest changes */
};

static void
begin_anew(Compactor *compactor)
{
	MemoryContextReset(compactor->memory);
	compactor->keys = keys_create(compactor->memory, Max(compactor->held.rows, FEWEST_KEYS), NULL);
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

static void *
keep(Compactor *compactor, void *chunk)
{
	compactor->held.bytes += (int64) GetMemoryChunkSpace(chunk);
	return chunk;
}

static void
release(Compactor *compactor, const void *chunk)
{
	if (chunk == NULL)
		return;
	compactor->held.bytes -= (int64) GetMemoryChunkSpace(unconstify(void *, chunk));
	pfree(unconstify(void *, chunk));
}

static const Row *
encode(Compactor *compactor, Writer *writer, const Row *row)
{
	EncodedValue *values;
	StringInfoData bytes;

	if (row == NULL)
		return NULL;
	values = palloc(writer->nslots * sizeof(EncodedValue));
	initStringInfo(&bytes);
	writer->encode(writer, row, &bytes, values);
	return keep(compactor,
				encoded_row_create(row, values, writer->nslots, &bytes, compactor->memory));
}

/* The later change wins. An update keeps what it lacks, and the old row that consumers last saw. */
static void
replace(Compactor *compactor, Entry *entry, Change *later)
{
	const Change *earlier = &entry->change;
	const Row *lacking = later->after;

	if (later->op == OP_UPDATE && earlier->after && lacking->unavailable)
	{
		later->after =
			keep(compactor, encoded_row_fill(lacking, earlier->after, compactor->memory));
		release(compactor, lacking);
	}
	release(compactor, later->op == OP_UPDATE ? later->before : earlier->before);
	if (later->op == OP_UPDATE)
		later->before = earlier->before;
	later->replaces = true;
	release(compactor, earlier->after);
	release(compactor, earlier->rekeyed);
	release(compactor, entry->transaction.origin);
	dlist_delete(&entry->link);
	release(compactor, entry);
	compactor->held.rows--;
}

static bool
are_alike(const Writer *a, const Writer *b)
{
	return a == b || (a->layout && b->layout && a->layout->len == b->layout->len &&
					  memcmp(a->layout->data, b->layout->data, a->layout->len) == 0);
}

/* A change without a key is only held. Leaks into the current memory context. */
void
compactor_add(Compactor *compactor, Writer *writer, const Change *change,
			  const Transaction *transaction)
{
	Entry added = {.writer = writer, .change = *change, .transaction = *transaction};
	bool found = false;
	Key unkeyed;
	Key *key;

	if (compactor->memory == NULL)
	{
		compactor->memory =
			AllocSetContextCreate(GetMemoryChunkContext(compactor), "cdc_decoder compaction",
								  KEPT_BYTES, ALLOCSET_DEFAULT_INITSIZE, ALLOCSET_DEFAULT_MAXSIZE);
		begin_anew(compactor);
	}
	added.change.before = encode(compactor, writer, change->before);
	added.change.after = encode(compactor, writer, change->after);
	added.change.rekeyed = encode(compactor, writer, change->rekeyed);
	if (transaction->origin)
		added.transaction.origin =
			keep(compactor, MemoryContextStrdup(compactor->memory, transaction->origin));
	if (compactor->held.rows == 0)
		compactor->held.since = GetCurrentTimestamp();

	key = writer->nkeys > 0 ? keys_insert(compactor->keys, &added, &found) : &unkeyed;

	/* Partitions share a topic, but need not have their columns under the same rules. */
	if (found && !are_alike(key->entry->writer, writer))
	{
		compactor_flush(compactor);
		compactor_add(compactor, writer, change, transaction);
		return;
	}
	if (found)
		replace(compactor, key->entry, &added.change);
	key->entry = keep(compactor, MemoryContextAlloc(compactor->memory, sizeof(Entry)));
	*key->entry = added;
	dlist_push_tail(&compactor->order, &key->entry->link);
	compactor->held.rows++;
}

/* Until it returns, all of it still counts as held. */
void
compactor_flush(Compactor *compactor)
{
	XLogRecPtr begun = InvalidXLogRecPtr;
	MemoryContext scratch;
	MemoryContext outer;
	dlist_iter iterator;

	if (compactor->held.rows == 0)
		return;

	compactor->sink->round++;
	scratch = AllocSetContextCreate(compactor->memory, "cdc_decoder flush", ALLOCSET_DEFAULT_SIZES);
	outer = MemoryContextSwitchTo(scratch);
	dlist_foreach (iterator, &compactor->order)
	{
		Entry *entry = dlist_container(Entry, link, iterator.cur);

		if (entry->transaction.commit_lsn != begun)
			source_begin(&compactor->source, &entry->transaction, false);
		begun = entry->transaction.commit_lsn;
		entry->writer->emit(entry->writer, &entry->change, &compactor->source, compactor->sink);
		compactor->emitted();
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(outer);
	begin_anew(compactor);
}
