/* Files that last no longer than the shipper, and new names. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shipper/store/scratch_files.h"

static void
require(bool succeeded, const char *path)
{
	if (!succeeded)
		shipper_fail((Failure){0}, shipper_format("cannot use the temporary file %s: %m", path));
}

const char *
scratch_file(void)
{
	static unsigned long long count;
	const char *directory = scratch_format(SCRATCH_DIRECTORY, (int) getpid());

	if (count == 0)
		require((mkdir(SCRATCH_PARENT, S_IRWXU) == 0 || errno == EEXIST) &&
					mkdir(directory, S_IRWXU) == 0,
				directory);
	return scratch_format("%s/%llu", directory, ++count);
}

bool
file_write(int file, Bytes bytes)
{
	for (ssize_t written; bytes.size > 0;
		 bytes = (Bytes){bytes.data + written, bytes.size - written})
		if ((written = write(file, bytes.data, bytes.size)) < 0)
			return false;
	return true;
}

void
scratch_file_drain(const char *path, Text *text)
{
	int file = open(path, O_WRONLY | O_CREAT | O_APPEND, S_IRUSR | S_IWUSR);

	require(file >= 0 && file_write(file, BYTES_OF(*text)) && close(file) == 0, path);
	text->length = 0;
}

Bytes
scratch_file_map(const char *path)
{
	int file = open(path, O_RDONLY);
	Bytes bytes = {.size = file >= 0 ? lseek(file, 0, SEEK_END) : 0};

	bytes.data = file >= 0 ? mmap(NULL, bytes.size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
	require(bytes.data != MAP_FAILED && close(file) == 0 && unlink(path) == 0, path);
	return bytes;
}

void
scratch_file_unmap(Bytes bytes)
{
	munmap((void *) bytes.data, bytes.size);
}

const char *
name_of_second(time_t second)
{
	char name[sizeof("YYYYMMDDTHHMMSS")];
	struct tm parts;

	return scratch_format(
		"%.*s", (int) strftime(name, sizeof(name), "%Y%m%dT%H%M%S", gmtime_r(&second, &parts)),
		name);
}

uint64_t
random_number(void)
{
	uint64_t number;

	if (getrandom(&number, sizeof(number), 0) != sizeof(number))
		shipper_fail((Failure){0}, shipper_format("the shipper has no random numbers: %m"));
	return number;
}
