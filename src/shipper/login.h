/* Where to connect and how, for the destinations that take it from their URL. */
#ifndef CDC_LOGIN_H
#define CDC_LOGIN_H

#include <stdbool.h>

#define CONNECT_SECONDS 10
#define LOGIN_HINT                                                                                 \
	"See that the destination is running and within this server's reach, and to the URL's user and sslmode and the secret destination.password. cdc.set_destination() corrects the URL."

typedef enum Tls
{
	TLS_OFF,
	TLS_UNVERIFIED,
	TLS_VERIFIED,
} Tls;

typedef struct Host
{
	const char *name; /* without brackets. A path, or empty, is a socket's directory. */
	int port;
} Host;

/* Steps through the address. The name is scratch memory. */
extern bool login_next_host(const char **cursor, Host *host);
extern Tls login_tls(void);

/* These return the path of a file in memory that holds the setting, or NULL if it is not set. */
extern const char *login_file(const char *setting);
extern const char *login_authorities(void);

#endif
