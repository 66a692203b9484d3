/* Remembers each table's key and the types of its columns, beyond the life of its plans. */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "worker/outlines.h"

/* Of a table, by the numbers of its columns. */
typedef struct Outline
{
	Oid relid;
	Bitmapset *key;
	List *types;
} Outline;

/* Takes the shape's, and returns whether its key or the type of a column is another. */
static bool
redraw(Outline *outline, const Shape *shape)
{
	MemoryContext outer = MemoryContextSwitchTo(TopMemoryContext);
	Bitmapset *key = NULL;
	bool differs;

	for (int k = 0; k < shape->nkeys; k++)
		key = bms_add_member(key, shape->columns[shape->keys[k]].attnum);
	differs = outline->types != NIL && !bms_equal(key, outline->key);
	bms_free(outline->key);
	outline->key = key;

	for (const Column *column = shape->columns; column < shape->columns + shape->ncolumns; column++)
	{
		Oid *type;

		while (list_length(outline->types) <= column->attnum)
			outline->types = lappend_oid(outline->types, InvalidOid);
		type = &lfirst_oid(list_nth_cell(outline->types, column->attnum));
		differs |= OidIsValid(*type) && *type != column->type;
		*type = column->type;
	}
	MemoryContextSwitchTo(outer);
	return differs;
}

/* Since the last call for that table. */
bool
outline_has_changed(const Shape *shape)
{
	static HTAB *outlines;
	Outline *outline;
	bool found;

	if (outlines == NULL)
		outlines = hash_create("cdc_decoder outlines", 64,
							   &(HASHCTL){.keysize = sizeof(Oid), .entrysize = sizeof(Outline)},
							   HASH_ELEM | HASH_BLOBS);
	outline = hash_search(outlines, &shape->relid, HASH_ENTER, &found);
	if (!found)
		*outline = (Outline){.relid = shape->relid};
	return redraw(outline, shape);
}
