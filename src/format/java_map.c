/*
 * The order in which Java's HashMap yields its keys, and so the order of Debezium's maps: by
 * bucket, and within a bucket as inserted. Java reorders a bucket of more than eight keys, which
 * takes keys chosen to collide; that is not followed here.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "format/java_map.h"
#include "catalog/utf8.h"

/* String.hashCode(), which works on UTF-16 units. */
uint32
java_string_hash(const char *utf8)
{
	const unsigned char *c = (const unsigned char *) utf8;
	uint32 hash = 0;

	for (; *c; c += pg_utf_mblen(c))
	{
		pg_wchar unit = utf8_to_unicode(c);

		if (unit > 0xFFFF)
		{
			hash = 31 * hash + UTF16_HIGH_SURROGATE(unit);
			unit = UTF16_LOW_SURROGATE(unit);
		}
		hash = 31 * hash + unit;
	}
	return hash;
}

static inline uint32
bucket_of(uint32 hash, uint32 buckets)
{
	return (hash ^ hash >> 16) & (buckets - 1);
}

/* Takes the keys' hash codes in the order of insertion, and returns their indexes. */
int *
java_map_order(const uint32 *hashes, int count, int initial_capacity)
{
	uint32 buckets = 1;
	int *order = palloc(count * sizeof(int));
	int *next_place;

	while (buckets < (uint32) initial_capacity || (uint64) count * 4 > (uint64) buckets * 3)
		buckets *= 2;

	next_place = palloc0((buckets + 1) * sizeof(int));
	for (int i = 0; i < count; i++)
		next_place[bucket_of(hashes[i], buckets) + 1]++;
	for (uint32 bucket = 1; bucket < buckets; bucket++)
		next_place[bucket] += next_place[bucket - 1];
	for (int i = 0; i < count; i++)
		order[next_place[bucket_of(hashes[i], buckets)]++] = i;
	pfree(next_place);
	return order;
}
