/* A destination that takes every batch and stores nothing, to time decoding and encoding alone. */
#include "shipper/shipper.h"

int
destination_open(Settings settings, Abilities *abilities)
{
	*abilities = (Abilities){.max_message_bytes = FRAME_MAX_LENGTH};
	return -1;
}

void
destination_send(Batch *batch)
{
}

int
destination_serve(void)
{
	return -1;
}

void
destination_check(Settings topics)
{
}
