/* The ways in which a destination can come to lack something of a table, with no error. */
#ifndef CDC_GAP_H
#define CDC_GAP_H

/* The numbers are stored. */
typedef enum Gap
{
	GAP_HELD = 1,
	GAP_PARTITION_TRUNCATED = 2,
	GAP_VALUE_UNREAD = 3,
} Gap;

static inline const char *
gap_description(Gap gap)
{
	switch (gap)
	{
		case GAP_HELD:
			return "Changes were left out while the table could not be captured.";
		case GAP_PARTITION_TRUNCATED:
			return "A partition was truncated, and the destination still has its rows.";
		case GAP_VALUE_UNREAD:
			return "An unchanged large value could not be read back, because the table was locked or rewritten.";
	}
	return "The destination lacks some of its changes.";
}

#endif
