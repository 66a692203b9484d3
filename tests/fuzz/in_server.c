/*
 * Fuzz targets for the parsers that need a server: destinations and options. Whatever is accepted
 * must have a canonical spelling that is accepted too, and stays as it is.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "api/result.h"
#include "catalog/destination.h"
#include "catalog/options.h"

PG_MODULE_MAGIC;

SQL_FUNCTION(fuzz);

extern int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*target)(const uint8 *, size_t));

static char *(*canonical)(const char *typed, uint8 choice);

static char *
canonical_destination(const char *typed, uint8 choice)
{
	return destination_parse(typed).url;
}

static char *
canonical_option(const char *typed, uint8 choice)
{
	int count = 0;

	while (option_specs[count].name)
		count++;
	if (choice >= count)
		return pstrdup(option_find(typed, ON_PIPELINE)->name);
	return option_canonical(&option_specs[choice], typed);
}

/* The first byte chooses the option, and the rest is what a user typed. */
static int
try_input(const uint8 *data, size_t size)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "fuzz", ALLOCSET_SMALL_SIZES);
	MemoryContext outer = MemoryContextSwitchTo(memory);
	char *volatile first = NULL;

	PG_TRY();
	{
		if (size > 0 && pg_verifymbstr((const char *) data + 1, (int) size - 1, true))
			first = canonical(pnstrdup((const char *) data + 1, size - 1), data[0]);
		if (first && strcmp(first, canonical(first, data[0])) != 0)
			abort();
	}
	PG_CATCH();
	{
		if (first || geterrcode() == ERRCODE_INTERNAL_ERROR)
			abort();
		FlushErrorState();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(outer);
	MemoryContextDelete(memory);
	return 0;
}

/* (libFuzzer's arguments, of which the first is the target's name). It ends the process. */
Datum
fuzz(PG_FUNCTION_ARGS)
{
	List *given = strings_of_array(PG_GETARG_DATUM(0));
	int count = list_length(given);
	char **arguments = palloc0((count + 1) * sizeof(char *));

	for (int i = 0; i < count; i++)
		arguments[i] = list_nth(given, i);
	canonical = strcmp(linitial(given), "urls") == 0 ? canonical_destination : canonical_option;
	PG_RETURN_INT32(LLVMFuzzerRunDriver(&count, &arguments, try_input));
}
