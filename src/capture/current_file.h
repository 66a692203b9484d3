/* Opens a relation that the historic catalog names, if its file is still there to be read. */
#ifndef CDC_CURRENT_FILE_H
#define CDC_CURRENT_FILE_H

#include "utils/relcache.h"

extern Relation open_if_current(Oid relid);
extern void close_and_unlock(Relation relation);

#endif
