/* Whose call it is, while it runs with the rights of the extension's owner. */
#ifndef CDC_CALLER_H
#define CDC_CALLER_H

#include "fmgr.h"

#include "catalog/identity.h"

typedef struct Visit
{
	Identity outer;
	int settings_level;
} Visit;

extern Oid caller_role(void);

/* For a function that does not come through cdc_call(). */
extern void caller_require_pipeline(FunctionCallInfo fcinfo);

/* Around all that can run the caller's own code. */
extern Visit caller_visit(void);
extern void caller_leave(Visit visit);

#endif
