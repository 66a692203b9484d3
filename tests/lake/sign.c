/*
 * Prints the header Authorization for: key id, key, service, time, method, path, query, body,
 * and headers.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shipper/shipper.h"
#include "shipper/store/sigv4.h"

void
shipper_fail(Failure failure, const char *message)
{
	_exit(1);
}

int
main(int argc, const char **argv)
{
	Signing signing = {argv[1],	 argv[2], "us-east-1",
					   argv[3],	 argv[4], argv[5],
					   argv[6],	 argv[7], sigv4_digest(argv[8], strlen(argv[8])),
					   argv + 9, argc - 9};

	return puts(sigv4_authorization(&signing)) < 0;
}
