/* The connection to NATS, and what cdc.check() finds out about it. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "shipper/login.h"
#include "shipper/nats/nats.h"

#define PING_MS 5000

natsConnection *connection;
jsCtx *jetstream;

static int closed_pipe[2];

/* Without the place in libnats, which ends in a dash. */
static const char *
reason_for(natsStatus status)
{
	const char *text = nats_GetLastError(NULL);
	const char *after = text ? strstr(text, "): ") : NULL;

	return after && after[3] ? after + 3 : natsStatus_GetText(status);
}

void
client_require(natsStatus status, const char *doing)
{
	const char *complaint = NULL;

	if (status == NATS_OK)
		return;

	/* A server that denies a subject says so on the side, and the request times out. */
	if (connection)
		natsConnection_GetLastError(connection, &complaint);
	shipper_fail((Failure){.hint = connection ? NULL : LOGIN_HINT},
				 shipper_format("cannot %s NATS at %s: %s", doing, shipper_setting("address"),
								complaint && *complaint ? complaint : reason_for(status)));
}

static void
configure(natsStatus status)
{
	client_require(status, "set up a connection to");
}

static void
on_closed(natsConnection *closed, void *unused)
{
	close(closed_pipe[1]);
}

/* The library would write it to the server's log. */
static void
on_complaint(natsConnection *from, natsSubscription *subscription, natsStatus status, void *unused)
{
}

static void
configure_login(natsOptions *options)
{
	const char *password = shipper_setting("destination.password");
	const char *credentials = login_file("nats.credentials");
	const char *certificate = login_file("destination.certificate.pem");
	Tls tls = login_tls();

	if (shipper_setting("user"))
		configure(natsOptions_SetUserInfo(options, shipper_setting("user"), password));
	else if (password)
		configure(natsOptions_SetToken(options, password));
	if (credentials)
		configure(natsOptions_SetUserCredentialsFromFiles(options, credentials, NULL));

	if (tls == TLS_OFF)
		return;
	configure(natsOptions_SetSecure(options, true));
	configure(tls == TLS_VERIFIED
				  ? natsOptions_LoadCATrustedCertificates(options, login_authorities())
				  : natsOptions_SkipServerVerification(options, true));
	if (certificate)
		configure(natsOptions_LoadCertificatesChain(options, certificate,
													login_file("destination.key.pem")));
}

/* Host by host, since the name that a certificate must have is one for all. */
static void
connect_to_any(natsOptions *options)
{
	const char *cursor = shipper_setting("address");
	natsStatus status = NATS_NO_SERVER;
	Host host;

	while (status != NATS_OK && login_next_host(&cursor, &host))
	{
		bool is_ipv6 = strchr(host.name, ':') != NULL;

		configure(
			natsOptions_SetURL(options, scratch_format("nats://%s%s%s:%d", is_ipv6 ? "[" : "",
													   host.name, is_ipv6 ? "]" : "", host.port)));
		if (login_tls() == TLS_VERIFIED)
			configure(natsOptions_SetExpectedHostname(options, host.name));
		status = natsConnection_Connect(&connection, options);
	}
	client_require(status, "connect to");
}

/* Returns a descriptor that becomes readable once the connection is lost. */
int
client_open(jsPubAckErrHandler on_error)
{
	natsOptions *options;
	jsOptions streaming;

	if (pipe(closed_pipe) != 0)
		shipper_fail((Failure){0}, "the shipper has no more file descriptors");
	configure(natsOptions_Create(&options));
	configure(natsOptions_SetName(options,
								  scratch_format("cdc_decoder %s", shipper_setting("pipeline"))));
	configure(natsOptions_SetTimeout(options, CONNECT_SECONDS * 1000 / 2));
	configure(natsOptions_SetAllowReconnect(options, false));
	configure(natsOptions_SetPingInterval(options, PING_MS));
	configure(natsOptions_SetClosedCB(options, on_closed, NULL));
	configure(natsOptions_SetErrorHandler(options, on_complaint, NULL));
	configure_login(options);
	connect_to_any(options);
	natsOptions_Destroy(options);

	jsOptions_Init(&streaming);
	streaming.Wait = REQUEST_MS;
	streaming.PublishAsync.ErrHandler = on_error;
	configure(natsConnection_JetStream(&jetstream, connection, &streaming));
	return closed_pipe[0];
}

void
destination_check(Settings topics)
{
	jsAccountInfo *account = NULL;
	natsStatus status = js_GetAccountInfo(&account, jetstream, NULL, NULL);

	shipper_report("destination",
				   scratch_format("NATS answers %s TLS, and takes messages of up to %lld bytes",
								  login_tls() == TLS_OFF ? "without" : "over",
								  (long long) natsConnection_GetMaxPayload(connection)),
				   NULL);
	shipper_report(
		"JetStream",
		account ? scratch_format("has %lld streams", (long long) account->Streams)
				: reason_for(status),
		account ? NULL : "Start nats-server with --jetstream, and enable that for the account.");
	jsAccountInfo_Destroy(account);
}
