/* A table as its consumers see it: its columns under their rules, and the ones that are added. */
#ifndef CDC_PROJECTION_H
#define CDC_PROJECTION_H

#include "format/source.h"
#include "rules/column_rules.h"

#define HISTORY_SUFFIX "__history"

typedef struct Projection Projection;

extern Projection *projection_create(const Pipeline *pipeline, const Options *options,
									 const Shape *source, const ColumnVerdict *verdicts,
									 bool for_history);
extern const Shape *projection_shape(const Projection *projection);
extern Problem *projection_problem(const Projection *projection);
extern Bitmapset *projection_sources(const Projection *projection, const Bitmapset *columns);
extern const Row *projection_apply(const Projection *projection, const Row *row,
								   const Change *change, const Source *source, bool deleted);

#endif
