/* Names and strings in standard SQL. */
#include <string.h>

#include "shipper/rows/query.h"

/* NULL is SQL's. */
const char *
sql_quote(char quote, const char *text)
{
	Text quoted = {0};

	if (text == NULL)
		return "NULL";
	text_quote(&quoted, quote, text, strlen(text));
	return scratch_text(&quoted);
}
