/* Files as a destination: each flush is one file for each topic that it has messages of. */
#include <search.h>
#include <stdlib.h>

#include "shipper/busy.h"
#include "shipper/files/files.h"

/*
 * The messages of one topic, or the rows of one description. The worker bounds how much they
 * are.
 */
typedef struct Output
{
	Bytes topic;
	const Description *description;
	const FileFormat *format;
	RowList contents;
	struct Output *next;
} Output;

/* Those of this flush, in the order of their first messages. */
static void *by_topic;
static Output *outputs;
static Output **last_link = &outputs;

/* The largest buffer of the last flush. Mapping it anew would cost more than filling it. */
static Text spare;

static int
compare_topics(const void *a, const void *b)
{
	const Output *left = a;
	const Output *right = b;

	return compare_bytes(left->topic.data, left->topic.size, right->topic.data, right->topic.size);
}

static Output *
output_for(Bytes topic, const Description *description)
{
	Output **found = tfind(&(Output){.topic = topic}, &by_topic, compare_topics);
	Output *output;

	if (found)
		return *found;
	output = shipper_alloc(sizeof(Output) + topic.size + 1);
	*(char *) mempcpy(output + 1, topic.data, topic.size) = '\0';
	*output = (Output){{(char *) (output + 1), topic.size},
					   description,
					   description == NULL ? &jsonl_format
					   : &parquet_format   ? &parquet_format
										   : &csv_format,
					   .contents = {.bytes = spare}};
	spare = (Text){0};
	*last_link = output;
	last_link = &output->next;
	return tree_add(&by_topic, output, compare_topics);
}

static void
forget_output(void *given)
{
	Output *output = given;
	Text buffer = output->contents.bytes;

	free(buffer.size > spare.size ? spare.data : buffer.data);
	if (buffer.size > spare.size)
		spare = (Text){buffer.data, 0, buffer.size};
	free(output);
}

static void
begin_work(void)
{
	scratch_reset();
	busy_begin(shipper_format("%s is slow to take files", ledger_root()));
}

int
destination_open(Settings settings, Abilities *abilities)
{
	*abilities = (Abilities){.max_message_bytes = FRAME_MAX_LENGTH, .has_transactions = true};
	return -1;
}

const char *
destination_take_over(void)
{
	const char *checkpoint;

	begin_work();
	checkpoint = ledger_take_over();
	busy_end();
	return checkpoint;
}

void
destination_send(Batch *batch)
{
	Output *output = NULL;

	for (const Message *message = batch->messages; message < batch->messages + batch->nmessages;
		 message++)
	{
		const Description *description = description_of(batch, message);

		if (output == NULL || message->topic.offset != message[-1].topic.offset)
			output = output_for((Bytes){batch->data + message->topic.offset, message->topic.length},
								description);
		output->format->add(&output->contents, batch, message, description);
	}
}

void
destination_abort(void)
{
	tdestroy(by_topic, forget_output);
	by_topic = outputs = NULL;
	last_link = &outputs;
}

void
destination_commit(const char *given)
{
	char *checkpoint = text_copy(given);

	begin_work();
	for (const Output *output = outputs; output; output = output->next)
	{
		const FileFormat *format = output->format;

		if (output->contents.bytes.length > 0)
			format->store(
				ledger_stage(output->topic.data,
							 scratch_format("%s%s", format->extension,
											format->is_text && wants_gzip() ? ".gz" : "")),
				&output->contents, output->description);
		scratch_reset();
	}
	ledger_commit(checkpoint);
	busy_end();
	destination_abort();
	free(checkpoint);
}

int
destination_serve(void)
{
	return -1;
}

void
destination_check(Settings topics)
{
	ledger_probe();
	shipper_report("destination", scratch_format("%s takes files", ledger_root()), NULL);
}
