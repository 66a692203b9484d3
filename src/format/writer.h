/* What makes messages of one table's changes, at once or after they were held back. */
#ifndef CDC_WRITER_H
#define CDC_WRITER_H

#include "format/encoded_row.h"
#include "format/message.h"
#include "format/source.h"

typedef struct Writer Writer;

/* Its functions leak into the current memory context. */
struct Writer
{
	/* A row is encoded into slots, of which the first are its columns. */
	int nslots;
	void (*encode)(Writer *writer, const Row *row, StringInfo bytes, EncodedValue *values);

	/* One row replaces another if the name and these slots are equal. There may be none. */
	const char *name;
	int nkeys;
	int *key_slots;

	void (*emit)(Writer *writer, const Change *change, Source *source, Sink *sink);

	/* Writers that have one, and the same, can stand in for each other. */
	const StringInfoData *layout;
};

#endif
