/* Preloaded into a server, this makes its WAL seem to lie on a disk of CDC_DISK_MB megabytes. */
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

int
statvfs(const char *path, struct statvfs *disk) /* NOLINT(readability-inconsistent-*) */
{
	const char *megabytes = getenv("CDC_DISK_MB");
	DIR *directory = megabytes ? opendir(path) : NULL;
	const struct dirent *entry;
	struct stat file;
	long size = megabytes ? strtol(megabytes, NULL, 10) << 20 : 0;
	long unused = size;

	if (directory == NULL)
		return -1;
	while ((entry = readdir(directory)) != NULL)
		if (fstatat(dirfd(directory), entry->d_name, &file, 0) == 0)
			unused -= file.st_size;
	closedir(directory);
	*disk = (struct statvfs){.f_frsize = 1, .f_blocks = size, .f_bavail = unused > 0 ? unused : 0};
	return 0;
}
