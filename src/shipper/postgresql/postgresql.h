/* What the files of the PostgreSQL dialect share. */
#ifndef CDC_POSTGRESQL_H
#define CDC_POSTGRESQL_H

#include <libpq-fe.h>

#include "shipper/table/dialect.h"

extern PGconn *session;

/* Returns the result, unless it is an error. */
extern PGresult *require(PGresult *result);

#endif
