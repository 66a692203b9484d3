/* A checkpoint as a destination stores it. Every later release must go on reading this. */
#include <inttypes.h>
#include <stdio.h>

#include "shipper/checkpoint.h"
#include "shipper/shipper.h"

#define FORMAT(number)                                                                             \
	"{\"version\":%" number ",\"run\":%" number ",\"timeline\":%" number ",\"lsn\":%" number       \
	",\"commit_lsn\":%" number ",\"ordinal\":%" number ",\"chunk_lsn\":%" number "}"
#define FIELDS(of)                                                                                 \
	of->version, of->run, of->timeline, of->lsn, of->commit_lsn, of->ordinal, of->chunk_lsn

const char *
checkpoint_format(const Checkpoint *checkpoint)
{
	return shipper_format(FORMAT(PRIu64), FIELDS(checkpoint));
}

/* What is read must give the same text again, which leaves no room for a number that overflows. */
bool
checkpoint_parse(const char *text, Checkpoint *checkpoint)
{
	*checkpoint = (Checkpoint){0};
	(void) sscanf(text, FORMAT(SCNu64), FIELDS(&checkpoint)); /* NOLINT(cert-err34-c) */
	return checkpoint->version == CHECKPOINT_VERSION &&
		   strcmp(text, checkpoint_format(checkpoint)) == 0;
}
