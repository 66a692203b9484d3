/* Tells which schemas and enums have had a name changed between two looks at the catalog. */
#ifndef CDC_RENAMES_H
#define CDC_RENAMES_H

#include "nodes/pg_list.h"

extern List *names_of_schemas(void);
extern List *names_of_labels(void);
extern List *names_changed(List *before, List *after);
extern bool relation_uses_types(Oid relid, List *types);

#endif
