/* Files that last no longer than the shipper, and new names. Results are scratch memory. */
#ifndef CDC_SCRATCH_FILES_H
#define CDC_SCRATCH_FILES_H

#include "shipper/shipper.h"
#include "shipper/text.h"

/* Enough to be worth a write. */
#define SPILL_BYTES (256 * 1024)

typedef struct Bytes
{
	const char *data;
	size_t size;
} Bytes;

#define BYTES_OF(text) ((Bytes){(text).data, (text).length})

/* Returns a path that is not in use, and has no character that would need quoting. */
extern const char *scratch_file(void);

/* Appends the text, and empties it. */
extern void scratch_file_drain(const char *path, Text *text);

/* The file is removed, and its bytes stay until they are released. */
extern Bytes scratch_file_map(const char *path);
extern void scratch_file_unmap(Bytes bytes);

/* Returns false with errno set. */
extern bool file_write(int file, Bytes bytes);

/* As in 20270131T235959, in UTC. */
extern const char *name_of_second(time_t second);
extern uint64_t random_number(void);

#endif
