/* Finds the store of a location. */
#include "shipper/store/store.h"

/* Whoever runs a catalog chooses its locations, and may have no right to the server's files. */
static bool
may_use_disk(void)
{
	return strcmp(shipper_setting("scheme"), "file") == 0 || shipper_setting("set_by_superuser");
}

/* Leaves in "location" what the store takes: a path, or a bucket and a key. */
static const Store *
store_of(const char **location)
{
	static const struct
	{
		const char *prefix;
		const Store *store;
	} schemes[] = {{"s3://", &s3_store},	  {"s3a://", &s3_store},   {"s3n://", &s3_store},
				   {"file://", &local_store}, {"file:", &local_store}, {"", &local_store}};
	const char *whole = *location;
	size_t i = 0;

	while (strncmp(whole, schemes[i].prefix, strlen(schemes[i].prefix)) != 0)
		i++;
	*location += strlen(schemes[i].prefix);
	if (strstr(whole, "/../") || (schemes[i].store == &local_store && **location != '/'))
		shipper_fail(
			(Failure){.lasting = true,
					  .hint = "Files can be kept in S3, or under an absolute path on the server."},
			shipper_format("cannot use the location %s", whole));
	if (schemes[i].store == &local_store && !may_use_disk())
		shipper_fail(
			(Failure){.lasting = true,
					  .hint =
						  "Only a pipeline whose destination a superuser has set may use that."},
			shipper_format("the catalog names a location on the server's disk, %s", whole));
	return schemes[i].store;
}

Version
store_get(const char *location)
{
	const Store *store = store_of(&location);

	return store->get(location);
}

/* Returns a scratch file, which the caller removes. */
const char *
store_fetch(const char *location)
{
	const Store *store = store_of(&location);
	const char *path = scratch_file();

	store->fetch(location, path);
	return path;
}

void
store_put(const char *location, Bytes bytes)
{
	const Store *store = store_of(&location);

	store->put(location, bytes);
}

int64_t
store_put_file(const char *location, const char *path)
{
	Bytes bytes = scratch_file_map(path);

	store_put(location, bytes);
	scratch_file_unmap(bytes);
	return (int64_t) bytes.size;
}

const char *
store_replace(const char *location, Bytes bytes, const char *tag)
{
	const Store *store = store_of(&location);

	return store->replace(location, bytes, tag);
}

void
store_move(const char *from, const char *to)
{
	const Store *store = store_of(&from);

	store_of(&to);
	store->move(from, to);
}

bool
store_remove(const char *location)
{
	const Store *store = store_of(&location);

	return store->remove(location);
}

Bytes
store_list(const char *directory, const char *prefix)
{
	const Store *store = store_of(&directory);
	Text names = {0};

	store->list(directory, prefix, &names);
	scratch_text(&names);
	return BYTES_OF(names);
}
