/* A value on its way into a Parquet file. */
#ifndef CDC_LAKE_VALUES_H
#define CDC_LAKE_VALUES_H

#include "format/encoder.h"
#include "table/shape.h"

typedef struct LakeType
{
	const char *name; /* Iceberg's; a list is its element's with "[]" after it */

	/*
	 * Raises an error for a value that the type cannot hold. May leak into the current memory
	 * context.
	 */
	void (*put)(StringInfo out, Datum value, const struct LakeType *type);

	/* The rest is private. */
	const char *column_name;
	Encoder *encoder;
	int scale;
	struct LakeType *element;
} LakeType;

extern LakeType *lake_type_create(const Column *column, Encoder *encoder);

#endif
