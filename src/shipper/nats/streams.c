/* Finds the stream that stores a subject, and makes one where there is none. */
#include <search.h>
#include <stdlib.h>
#include <sys/param.h>

#include "shipper/nats/nats.h"

static int
compare_subjects(const void *a, const void *b)
{
	return strcmp(((const Subject *) a)->topic, ((const Subject *) b)->topic);
}

/* No part of a subject may be empty. */
static char *
name_of(const char *topic)
{
	char *name = text_copy(topic);

	for (char *at = name; *at; at++)
		if (*at == '.' && (at == name || at[-1] == '.' || at[1] == '\0'))
			*at = '_';
	return name;
}

/* Returns the name of the stream, or NULL. */
static const char *
find_stream(const char *subject)
{
	jsStreamNamesList *names = NULL;
	const char *name = NULL;
	jsOptions options;
	natsStatus status;

	jsOptions_Init(&options);
	options.Stream.Info.SubjectsFilter = subject;
	status = js_StreamNames(&names, jetstream, &options, NULL);
	if (status != NATS_NOT_FOUND)
		client_require(status, "look for a stream in");
	if (names && names->Count > 0)
		name = scratch_format("%s", names->List[0]);
	jsStreamNamesList_Destroy(names);
	return name;
}

/* It is named for the subject's first part, and takes all that begins so. */
static const char *
create_stream(const char *subject)
{
	const char *name = scratch_format("%.*s", (int) strcspn(subject, "."), subject);
	const char *replicas = shipper_setting("topic_replication_factor");
	jsStreamConfig config;

	jsStreamConfig_Init(&config);
	config.Name = name;
	config.Subjects = (const char *[]){name, scratch_format("%s.>", name)};
	config.SubjectsLen = 2;
	config.Storage = js_FileStorage;
	config.Replicas = replicas ? strtol(replicas, NULL, 10) : 1;
	client_require(js_AddStream(NULL, jetstream, &config, NULL, NULL),
				   scratch_format("create stream \"%s\" for subject \"%s\" in", name, subject));
	return name;
}

const Subject *
subject_open(const char *topic)
{
	static void *known;
	Subject **found = tfind(&(Subject){.topic = (char *) topic}, &known, compare_subjects);
	Subject *subject;
	const char *stream;
	jsStreamInfo *info;

	if (found)
		return *found;
	subject = shipper_alloc(sizeof(Subject));
	*subject =
		(Subject){text_copy(topic), name_of(topic), natsConnection_GetMaxPayload(connection)};
	tree_add(&known, subject, compare_subjects);

	stream = find_stream(subject->name);
	client_require(js_GetStreamInfo(&info, jetstream,
									stream ? stream : create_stream(subject->name), NULL, NULL),
				   "describe a stream in");
	if (info->Config->MaxMsgSize > 0)
		subject->max_bytes = MIN(subject->max_bytes, (size_t) info->Config->MaxMsgSize);
	jsStreamInfo_Destroy(info);
	return subject;
}
