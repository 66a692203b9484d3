/* Parquet, for a destination of files. */
#include "shipper/duck/duck.h"
#include "shipper/files/files.h"

static void
add_row(RowList *contents, const Batch *batch, const Message *message,
		const Description *description)
{
	Row row = row_of(batch, message, description);

	row_list_add(contents, description, &row);
}

static void
store_rows(const char *location, const RowList *contents, const Description *description)
{
	Text columns = {0};

	for (int i = 0; i < description->ncolumns; i++)
		text_list(&columns, ", ", "c%d AS %s", i, NAME(description->columns[i].name));
	duck_work_on(description->name);
	duck_offer(contents, description);
	store_put_file(
		location,
		duck_write(scratch_format("SELECT %s FROM cdc_rows()", scratch_text(&columns)), ""));
}

const FileFormat parquet_format = {"parquet", add_row, store_rows, false};
