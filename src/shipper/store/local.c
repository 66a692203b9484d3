/* A store on the server's disk. Its files can be read by all, like those of COPY. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shipper/store/store.h"

#define READ_BYTES 65536
#define WRITE_BYTES (2 * 1024 * 1024)
#define UNCACHED_BYTES (4 * 1024 * 1024)

static void
require(bool succeeded, const char *action, const char *path)
{
	if (!succeeded)
		shipper_fail(
			(Failure){
				.hint =
					"The server's user needs access to the directory, and room in it; delivery then goes on by itself."},
			shipper_format("cannot %s %s: %m", action, path));
}

static const char *
parent_of(const char *path)
{
	int length = (int) (strrchr(path, '/') - path);

	return scratch_format("%.*s", length > 0 ? length : 1, path);
}

static void
sync_parent(const char *path)
{
	int directory = open(parent_of(path), O_RDONLY);

	require(directory >= 0 && fsync(directory) == 0 && close(directory) == 0, "write to",
			parent_of(path));
}

static void
make_parent(const char *path)
{
	const char *parent = parent_of(path);

	umask(S_IWGRP | S_IWOTH);
	if (access(parent, F_OK) == 0)
		return;
	make_parent(parent);
	require(mkdir(parent, ACCESSPERMS) == 0 || errno == EEXIST, "create the directory", parent);
	sync_parent(parent);
}

/* Its tag is all that it holds. */
static Version
get(const char *path)
{
	int file = open(path, O_RDONLY);
	Text text = {0};
	ssize_t count;

	if (file < 0 && errno == ENOENT)
		return (Version){0};
	require(file >= 0, "read", path);
	while ((count = read(file, text_reserve(&text, READ_BYTES), READ_BYTES)) > 0)
		text.length += count;
	require(count == 0 && close(file) == 0, "read", path);
	scratch_text(&text);
	return (Version){BYTES_OF(text), text.data};
}

static void
fetch(const char *path, const char *link)
{
	require(access(path, R_OK) == 0 && symlink(path, link) == 0, "read", path);
}

/* The disk takes each part while the next is being copied. */
static bool
write_and_sync(int file, Bytes bytes)
{
	for (size_t at = 0; at < bytes.size; at += WRITE_BYTES)
	{
		if (!file_write(file, (Bytes){bytes.data + at, MIN(bytes.size - at, WRITE_BYTES)}))
			return false;
		(void) sync_file_range(file, (off_t) at, WRITE_BYTES, SYNC_FILE_RANGE_WRITE);
	}
	return fsync(file) == 0;
}

static void
write_file(const char *path, Bytes bytes)
{
	int file;

	make_parent(path);
	file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, DEFFILEMODE);
	if (file < 0 || !write_and_sync(file, bytes))
	{
		int error = errno;

		(void) unlink(path);
		errno = error;
		require(false, "write to", parent_of(path));
	}

	/*
	 * It would crowd the database out of the kernel's cache, and fresh pages cost more than
	 * reused ones.
	 */
	if (bytes.size >= UNCACHED_BYTES)
		(void) posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
	close(file);
}

static void
put(const char *path, Bytes bytes)
{
	write_file(path, bytes);
	sync_parent(path);
}

static void
move(const char *from, const char *to)
{
	make_parent(to);
	require(rename(from, to) == 0 || (errno == ENOENT && access(from, F_OK) != 0), "write to",
			parent_of(to));
	sync_parent(to);
}

static const char *
replace(const char *path, Bytes bytes, const char *tag)
{
	const char *next = scratch_format("%s.next", path);
	const char *present;
	bool is_same;
	int lock;

	make_parent(path);
	lock = open(scratch_format("%s.lock", path), O_RDWR | O_CREAT | O_NOFOLLOW, S_IRUSR | S_IWUSR);
	require(lock >= 0 && flock(lock, LOCK_EX) == 0, "write to", parent_of(path));
	present = get(path).tag;
	is_same = present && tag ? strcmp(present, tag) == 0 : present == tag;
	if (is_same)
	{
		write_file(next, bytes);
		move(next, path);
	}
	close(lock);
	return is_same ? scratch_format("%.*s", (int) bytes.size, bytes.data) : NULL;
}

static bool
remove_file(const char *path)
{
	require(unlink(path) == 0 || errno == ENOENT, "remove", path);
	return true;
}

static void
list(const char *path, const char *prefix, Text *names)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;

	require(directory || errno == ENOENT, "read", path);
	while (directory && (entry = readdir(directory)) != NULL)
		if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
			text_put(names, entry->d_name, strlen(entry->d_name) + 1);
	if (directory)
		closedir(directory);
}

const Store local_store = {get, fetch, put, replace, move, remove_file, list};
