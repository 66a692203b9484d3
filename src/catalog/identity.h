/* Running as another role. An abort undoes it. */
#ifndef CDC_IDENTITY_H
#define CDC_IDENTITY_H

#include "miscadmin.h"

typedef struct Identity
{
	Oid role;
	int context;
} Identity;

/* Returns the one to restore. */
static inline Identity
identity_assume_with(Oid role, int restrictions)
{
	Identity outer;

	GetUserIdAndSecContext(&outer.role, &outer.context);
	SetUserIdAndSecContext(role, outer.context | SECURITY_LOCAL_USERID_CHANGE | restrictions);
	return outer;
}

/* For code that is not ours, which must leave nothing behind in the session. */
static inline Identity
identity_assume(Oid role)
{
	return identity_assume_with(role, SECURITY_RESTRICTED_OPERATION);
}

static inline void
identity_restore(Identity outer)
{
	SetUserIdAndSecContext(outer.role, outer.context);
}

#endif
