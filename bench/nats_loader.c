/* nats_loader URL COUNT PAYLOAD: publishes to the stream "loaded" as fast as libnats can. */
#include <nats/nats.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PENDING 4096
#define PATIENCE_MS 60000

int
main(int argc, char **argv)
{
	long count = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
	natsConnection *connection;
	jsOptions options;
	jsCtx *jetstream;

	jsOptions_Init(&options);
	options.PublishAsync.MaxPending = MAX_PENDING;
	options.PublishAsync.StallWait = PATIENCE_MS;
	if (count == 0 || natsConnection_ConnectTo(&connection, argv[1]) != NATS_OK ||
		natsConnection_JetStream(&jetstream, connection, &options) != NATS_OK)
		return EXIT_FAILURE;
	for (long i = 0; i < count; i++)
	{
		char id[32];

		(void) snprintf(id, sizeof(id), "%ld", i);
		if (js_PublishAsync(jetstream, "loaded", argv[3], (int) strlen(argv[3]),
							&(jsPubOptions){.MsgId = id}) != NATS_OK)
			return EXIT_FAILURE;
	}
	return js_PublishAsyncComplete(jetstream, NULL) == NATS_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
