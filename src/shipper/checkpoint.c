/* A checkpoint as a destination stores it. Every later release must go on reading this. */
#include <inttypes.h>
#include <stdio.h>

#include "shipper/checkpoint.h"
#include "shipper/shipper.h"

#define FORMAT(number)                                                                             \
	"{\"version\":%" number ",\"run\":%" number ",\"timeline\":%" number ",\"lsn\":%" number       \
	",\"commit_lsn\":%" number ",\"ordinal\":%" number ",\"chunk_lsn\":%" number "}"

const char *
checkpoint_format(const Checkpoint *checkpoint)
{
	return shipper_format(FORMAT(PRIu64), checkpoint->version, checkpoint->run,
						  checkpoint->timeline, checkpoint->lsn, checkpoint->commit_lsn,
						  checkpoint->ordinal, checkpoint->chunk_lsn);
}

/* What is read must give the same text again, which leaves no room for a number that overflows. */
bool
checkpoint_parse(const char *text, Checkpoint *checkpoint)
{
	*checkpoint = (Checkpoint){0};
	/* NOLINTNEXTLINE(cert-err34-c) */
	(void) sscanf(text, FORMAT(SCNu64), &checkpoint->version, &checkpoint->run,
				  &checkpoint->timeline, &checkpoint->lsn, &checkpoint->commit_lsn,
				  &checkpoint->ordinal, &checkpoint->chunk_lsn);
	return checkpoint->version == CHECKPOINT_VERSION &&
		   strcmp(text, checkpoint_format(checkpoint)) == 0;
}
