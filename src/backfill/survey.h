/* Finds what a transaction did to captured tables without row events. */
#ifndef CDC_SURVEY_H
#define CDC_SURVEY_H

#include "access/xact.h"

#include "capture/plugin.h"

extern void survey_begin(LogicalDecodingContext *context, TransactionId xid,
						 const xl_xact_parsed_commit *commit);
extern void survey_see_row(Relation stored);
extern void survey_end(void (*found)(const Gap *gap));

#endif
