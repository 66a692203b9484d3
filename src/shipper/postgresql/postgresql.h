/* What the files of the PostgreSQL dialect share. */
#ifndef CDC_POSTGRESQL_H
#define CDC_POSTGRESQL_H

#include <libpq-fe.h>

#include "shipper/table/dialect.h"

/* The one that this thread uses. */
extern PGconn *session(void);
extern void session_use_spare(bool use);
extern void session_close_spare(void);

/* Returns the result, unless it is an error. */
extern PGresult *require(PGresult *result);

#endif
