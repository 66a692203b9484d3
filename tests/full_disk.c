/*
 * Preloaded into a server, this fails each write under the directory CDC_DISK while that has
 * a file "full".
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t
write(int file, const void *bytes, size_t size) /* NOLINT(readability-inconsistent-*) */
{
	const char *disk = getenv("CDC_DISK");
	char link[PATH_MAX];
	char path[PATH_MAX] = "";

	(void) snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
	if (disk && readlink(link, path, sizeof(path) - 1) > 0 &&
		strncmp(path, disk, strlen(disk)) == 0 &&
		snprintf(path, sizeof(path), "%s/full", disk) > 0 && access(path, F_OK) == 0)
	{
		errno = ENOSPC;
		return -1;
	}
	return syscall(SYS_write, file, bytes, size);
}
