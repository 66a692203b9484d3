/* What the files of the shippers for files share. */
#ifndef CDC_FILES_H
#define CDC_FILES_H

#include "shipper/rows/rows.h"
#include "shipper/store/store.h"

/* How a flush's messages of one topic become a file. */
typedef struct FileFormat
{
	const char *extension;
	void (*add)(RowList *contents, const Batch *batch, const Message *message,
				const Description *description);

	/* The description is NULL for messages that are no rows. */
	void (*store)(const char *location, const RowList *contents, const Description *description);
	bool is_text;
} FileFormat;

static inline bool
wants_gzip(void)
{
	return strcmp(shipper_setting("file_compression"), "gzip") == 0;
}

/* text_formats.c */

extern const FileFormat jsonl_format;
extern const FileFormat csv_format;

/* Only in the shipper that has the library for it. */
extern const FileFormat parquet_format __attribute__((weak));

/* ledger.c */

extern const char *ledger_root(void);
extern const char *ledger_take_over(void);

/* Returns where to put a file that the next commit is to publish. */
extern const char *ledger_stage(const char *topic, const char *extension);
extern void ledger_commit(const char *checkpoint);
extern void ledger_probe(void);

#endif
