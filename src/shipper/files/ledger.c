/*
 * Makes a flush's files appear exactly once.
 *
 * They are first staged under names that no reader looks for. Replacing the pipeline's ledger is
 * the commit: it has the checkpoint, and says what is to be moved where. The moves are repeated
 * after a crash. A new shipper replaces the ledger too, and so an earlier one cannot commit.
 *
 * Every later release must go on reading a ledger. Its lines are: FORMAT; the checkpoint, or
 * nothing; the time of the latest file, and who wrote it; and for each move, the staged name, a
 * space and the path.
 */
#include <stdlib.h>

#include "shipper/files/files.h"

#define FORMAT "cdc_decoder ledger 1"
#define STAGED "staged-"
#define MICROSECONDS 1000000

/* Of this shipper, in each name that it gives. */
static unsigned long long writer;

static char *tag;
static long long latest_time;
static Text moves;

const char *
ledger_root(void)
{
	const char *path = shipper_setting("path");

	return scratch_format("%s://%s%s%s", shipper_setting("scheme"), shipper_setting("address"),
						  path ? "/" : "", path ? path : "");
}

/* It can be neither "..", nor hidden from readers, nor the ledger's. */
static const char *
directory_for(const char *name)
{
	Text escaped = {0};

	text_escape(&escaped, name, 1, "");
	text_escape(&escaped, name + 1, strlen(name + 1), "._-");
	return scratch_text(&escaped);
}

static const char *
own_directory(void)
{
	return scratch_format("%s/_cdc/%s", ledger_root(), directory_for(shipper_setting("identity")));
}

static const char *
own(const char *name)
{
	return scratch_format("%s/%s", own_directory(), name);
}

/* The writer is in it so that no two ledgers are the same. */
static void
write_ledger(const char *checkpoint)
{
	const char *text = scratch_format(FORMAT "\n%s\n%lld %llx\n%s", checkpoint, latest_time, writer,
									  moves.length > 0 ? moves.data : "");
	const char *next = store_replace(own("ledger"), (Bytes){text, strlen(text)}, tag);

	if (next == NULL)
		shipper_fail((Failure){.hint = "Or else someone has removed the directory _cdc."},
					 TAKEN_OVER);
	free(tag);
	tag = text_copy(next);
}

static void
refuse_ledger(void)
{
	shipper_fail((Failure){.lasting = true, .hint = LATER_VERSION_HINT},
				 shipper_format("%s cannot be read", own("ledger")));
}

static void
publish(void)
{
	char *rest = moves.length > 0 ? moves.data : NULL;

	while (rest && *rest)
	{
		char *path = strsep(&rest, "\n");
		const char *staged = strsep(&path, " ");

		if (path == NULL)
			refuse_ledger();
		store_move(own(staged), scratch_format("%s/%s", ledger_root(), path));
	}
	moves.length = 0;
}

/* Returns its checkpoint, or an empty text. */
static const char *
read_ledger(void)
{
	Version stored = store_get(own("ledger"));
	char *rest = (char *) scratch_format("%s", stored.tag ? stored.bytes.data : FORMAT "\n\n0\n");
	const char *format = strsep(&rest, "\n");
	const char *checkpoint = strsep(&rest, "\n");
	const char *time = strsep(&rest, "\n");

	if (strcmp(format, FORMAT) != 0 || rest == NULL)
		refuse_ledger();
	else
	{
		latest_time = strtoll(time, NULL, 10);
		text_add(&moves, "%s", rest);
	}
	tag = text_copy(stored.tag);
	return checkpoint;
}

/*
 * What is staged once the last commit's files are published belongs to no commit, provided that the
 * ledger is still the same afterwards.
 */
const char *
ledger_take_over(void)
{
	const char *checkpoint = read_ledger();
	Bytes abandoned;

	writer = random_number();
	publish();
	abandoned = store_list(own_directory(), STAGED);
	write_ledger(checkpoint);
	for (const char *name = abandoned.data; name < abandoned.data + abandoned.size;
		 name += strlen(name) + 1)
		store_remove(own(name));
	return *checkpoint ? checkpoint : NULL;
}

/* Names sort in the order of their changes, even if the clock is set back. */
const char *
ledger_stage(const char *topic, const char *extension)
{
	long long now = shipper_milliseconds(CLOCK_REALTIME) * 1000;
	const char *name;

	latest_time = now > latest_time ? now : latest_time + 1;
	name = scratch_format("%s%06lldZ-%08llx", name_of_second(latest_time / MICROSECONDS),
						  latest_time % MICROSECONDS, writer >> 32);
	text_add(&moves, STAGED "%s %s/%s.%s\n", name, directory_for(topic), name, extension);
	return own(scratch_format(STAGED "%s", name));
}

void
ledger_commit(const char *checkpoint)
{
	write_ledger(checkpoint);
	publish();
}

/* Does all that delivery does, beside a shipper that may be running. */
void
ledger_probe(void)
{
	const char *probe = own(scratch_format("probe-%llx", (unsigned long long) random_number()));
	const char *moved = scratch_format("%s-moved", probe);

	store_get(own("ledger"));
	store_replace(probe, (Bytes){FORMAT, strlen(FORMAT)}, NULL);
	store_move(probe, moved);
	if (store_get(moved).tag == NULL)
		shipper_fail((Failure){0}, shipper_format("%s does not keep files", ledger_root()));
	store_remove(moved);
	store_remove(scratch_format("%s.lock", probe));
}
