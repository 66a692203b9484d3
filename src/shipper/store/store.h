/*
 * Where files are kept: a directory, or S3. A location is a URL in which nothing is escaped.
 *
 * What has been written is durable. Results are scratch memory, and any error ends the shipper.
 */
#ifndef CDC_STORE_H
#define CDC_STORE_H

#include "shipper/store/scratch_files.h"

/* A file that was read, to be replaced unless someone else does so first. */
typedef struct Version
{
	Bytes bytes; /* NULL if there is no such file; a zero byte follows */
	const char *tag;
} Version;

typedef struct Store
{
	Version (*get)(const char *place);

	/* Makes it readable at that path, which the caller removes. */
	void (*fetch)(const char *place, const char *path);

	/* A crash can leave a part of it. */
	void (*put)(const char *place, Bytes bytes);

	/*
	 * All at once, if it still has that tag, or with NULL is not there. Returns the new tag,
	 * or NULL.
	 */
	const char *(*replace)(const char *place, Bytes bytes, const char *tag);

	/* It appears whole. One that is not there is taken to have been moved. */
	void (*move)(const char *from, const char *to);

	/* It need not be there. Returns false if the store does not allow it, as S3 Tables does not. */
	bool (*remove)(const char *place);

	/*
	 * Adds the names in the directory that begin so, each with a zero byte. They must be
	 * plain ASCII.
	 */
	void (*list)(const char *directory, const char *prefix, Text *names);
} Store;

extern const Store local_store;
extern const Store s3_store;

extern Version store_get(const char *location);
extern const char *store_fetch(const char *location);
extern void store_put(const char *location, Bytes bytes);
extern const char *store_replace(const char *location, Bytes bytes, const char *tag);
extern void store_move(const char *from, const char *to);
extern bool store_remove(const char *location);
extern Bytes store_list(const char *directory, const char *prefix);

/* Of a scratch file, which is then removed. Returns its size. */
extern int64_t store_put_file(const char *location, const char *path);

#endif
