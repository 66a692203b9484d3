/* The "default" member of a column's schema. */
#ifndef CDC_COLUMN_DEFAULT_H
#define CDC_COLUMN_DEFAULT_H

#include "format/encoder.h"
#include "table/shape.h"

extern char *column_default_json(const Column *column, Encoder *encoder);

#endif
