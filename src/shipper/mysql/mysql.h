/* What the files of the MySQL dialect share. */
#ifndef CDC_MYSQL_H
#define CDC_MYSQL_H

#include "shipper/table/dialect.h"

/* The server's max_allowed_packet. */
extern size_t max_statement_bytes;

#endif
