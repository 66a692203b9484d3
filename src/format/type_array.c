/* The encoder for arrays of any type, and of any number of dimensions. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "format/json.h"
#include "format/types.h"

typedef struct Walk
{
	Encoder *element;
	ArrayIterator iterator;
	Fit fit;
} Walk;

/* int2vector and oidvector, which always count from zero. */
static bool
is_catalog_vector(const Encoder *encoder)
{
	return encoder->type == INT2VECTOROID || encoder->type == OIDVECTOROID;
}

static void
put_element(StringInfo out, Walk *walk)
{
	Datum value;
	bool isnull;
	Fit fit = FIT_EXACT;

	array_iterate(walk->iterator, &value, &isnull);
	if (isnull)
		put_text(out, "null");
	else
		fit = walk->element->encode(out, value, walk->element);

	/* The elements of a domain over an array could each need another schema. */
	walk->fit = Max(walk->fit, !isnull && walk->element->nesting > 0 ? FIT_NONE : fit);
}

static void
put_dimension(StringInfo out, Walk *walk, const int *lengths, int dimensions)
{
	put_char(out, '[');
	for (int i = 0; dimensions > 0 && i < lengths[0] && walk->fit != FIT_NONE; i++)
	{
		if (i > 0)
			put_char(out, ',');
		if (dimensions > 1)
			put_dimension(out, walk, lengths + 1, dimensions - 1);
		else
			put_element(out, walk);
	}
	put_char(out, ']');
}

static Fit
encode_array(StringInfo out, Datum value, Encoder *encoder)
{
	ArrayType *array = DatumGetArrayTypeP(value);
	Encoder *element = encoder->element;
	ArrayMetaState layout = {.element_type = ARR_ELEMTYPE(array),
							 .typlen = element->length,
							 .typbyval = element->by_value,
							 .typalign = element->alignment};
	Walk walk = {element, array_create_iterator(array, 0, &layout), FIT_EXACT};
	int dimensions = ARR_NDIM(array);

	put_dimension(out, &walk, ARR_DIMS(array), dimensions);

	encoder->nesting = 0;
	if (dimensions > 1 || (encoder->items_required && array_contains_nulls(array)))
		encoder->nesting = dimensions;
	for (int i = 0; i < dimensions && !is_catalog_vector(encoder); i++)
		if (ARR_LBOUND(array)[i] != 1)
			walk.fit = Max(walk.fit, FIT_INEXACT);
	return walk.fit;
}

static char *
array_of(const char *item_members)
{
	return psprintf("\"type\":\"array\",\"items\":{%s}", item_members);
}

/* The members that stand before "optional", for an array with so many dimensions. */
char *
encoder_nested_type(const Encoder *array, int nesting)
{
	char *type = array_of(encoder_schema(array->element, true));

	while (--nesting > 0)
		type = array_of(psprintf("%s,\"optional\":false", type));
	return type;
}

void
setup_array(Encoder *encoder)
{
	Encoder *element = encoder_create(get_element_type(encoder->type), encoder->typmod,
									  encoder->options, encoder->in_key);

	encoder_define(encoder, encode_array, "array", NULL);
	encoder->element = element;
	encoder->items_required = element->required_in_arrays || is_catalog_vector(encoder);
	encoder->schema_type = array_of(encoder_schema(element, !encoder->items_required));

	/* The last resort, since an array of one element is not always told from data. */
	if (element->placeholder_is_honest)
		encoder->placeholder = psprintf("[%s]", element->placeholder);
}
