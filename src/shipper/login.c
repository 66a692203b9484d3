/* Where to connect and how, for the destinations that take it from their URL. */
#include <arpa/inet.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shipper/login.h"
#include "shipper/shipper.h"
#include "shipper/text.h"

bool
login_next_host(const char **cursor, Host *host)
{
	const char *start = *cursor;
	const char *end = strchrnul(start, ',');
	const char *colon = memrchr(start, ':', end - start);
	int bracketed = *start == '[';

	if (colon == NULL)
		return false;
	*host = (Host){scratch_format("%.*s", (int) (colon - start) - 2 * bracketed, start + bracketed),
				   (int) strtol(colon + 1, NULL, 10)};
	*cursor = *end ? end + 1 : end;
	return true;
}

static bool
is_on_this_machine(const char *name)
{
	struct in_addr address;

	return *name == '\0' || *name == '/' || strcmp(name, "localhost") == 0 ||
		   strcmp(name, "::1") == 0 ||
		   (inet_pton(AF_INET, name, &address) == 1 &&
			ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* Unless the URL says otherwise, nothing leaves this machine but to a host that proves its name. */
Tls
login_tls(void)
{
	const char *mode = shipper_setting("sslmode");
	const char *cursor = shipper_setting("address");
	Host host;

	if (mode)
		return strcmp(mode, "disable") == 0	  ? TLS_OFF
			   : strcmp(mode, "require") == 0 ? TLS_UNVERIFIED
											  : TLS_VERIFIED;
	while (login_next_host(&cursor, &host))
		if (!is_on_this_machine(host.name))
			return TLS_VERIFIED;
	return shipper_setting("destination.ca.pem") || shipper_setting("destination.certificate.pem")
			   ? TLS_VERIFIED
			   : TLS_OFF;
}

const char *
login_file(const char *setting)
{
	static Text made; /* pairs */
	const char *path = frame_find_pair(made.data, made.length, setting);
	const char *contents = shipper_setting(setting);
	int file;

	if (contents == NULL || path != NULL)
		return path ? scratch_format("%s", path) : NULL;
	file = memfd_create(setting, 0);
	if (file < 0 || fchmod(file, S_IRUSR) != 0 ||
		write(file, contents, strlen(contents)) != (ssize_t) strlen(contents))
		shipper_fail((Failure){0},
					 shipper_format("the shipper could not keep %s in memory: %m", setting));
	path = scratch_format("/proc/self/fd/%d", file);
	text_add(&made, "%s%c%s%c", setting, '\0', path, '\0');
	return path;
}

/* By default, the system's. */
const char *
login_authorities(void)
{
	const char *given = login_file("destination.ca.pem");

	return given ? given : X509_get_default_cert_file();
}
