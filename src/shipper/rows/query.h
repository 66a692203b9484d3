/* Names and strings in standard SQL, and the result of a query. Both are scratch memory. */
#ifndef CDC_QUERY_H
#define CDC_QUERY_H

#include "shipper/text.h"

#define LITERAL(text) sql_quote('\'', text)
#define NAME(text) sql_quote('"', text)

extern const char *sql_quote(char quote, const char *text);

typedef struct Rows
{
	int count;
	int width;
	const char **cells; /* NULL for a null */
} Rows;

static inline const char *
rows_get(Rows rows, int row, int column)
{
	return row < rows.count ? rows.cells[row * rows.width + column] : NULL;
}

#endif
