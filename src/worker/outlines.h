/* Remembers each table's key and the types of its columns, beyond the life of its plans. */
#ifndef CDC_OUTLINES_H
#define CDC_OUTLINES_H

#include "table/shape.h"

extern bool outline_has_changed(const Shape *shape);

#endif
