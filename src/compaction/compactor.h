/* Holds the latest change of each key until a flush. */
#ifndef CDC_COMPACTOR_H
#define CDC_COMPACTOR_H

#include "format/writer.h"

typedef struct Compactor Compactor;

/* What is held. The time is zero if nothing is. */
typedef struct Held
{
	int64 rows;
	int64 bytes;
	TimestampTz since;
} Held;

/* "emitted" is called after each change that a flush has written, and may empty the sink. */
extern Compactor *compactor_create(Sink *sink, const char *database_name, void (*emitted)(void));
extern void compactor_add(Compactor *compactor, Writer *writer, const Change *change,
						  const Transaction *transaction);
extern const Held *compactor_held(const Compactor *compactor);
extern void compactor_flush(Compactor *compactor);

#endif
