/*
 * What the libraries alone take: prints the seconds to hash, encrypt or compress each line of the
 * standard input, with every context and key set up once.
 */
#include <libdeflate.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LINES_AT_ONCE 128
#define MAX_LINE_BYTES 65536

static const unsigned char key[32];
static unsigned char output[2 * MAX_LINE_BYTES];

static int
hash(const unsigned char *bytes, int size)
{
	static EVP_MAC_CTX *context;
	OSSL_PARAM digest[] = {OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
						   OSSL_PARAM_END};

	if (context == NULL)
		EVP_MAC_init(context = EVP_MAC_CTX_new(EVP_MAC_fetch(NULL, "HMAC", NULL)), key, sizeof(key),
					 digest);
	return EVP_MAC_init(context, NULL, 0, NULL) && EVP_MAC_update(context, bytes, size) &&
		   EVP_MAC_final(context, output, NULL, sizeof(output));
}

static int
encrypt(const unsigned char *bytes, int size)
{
	static EVP_CIPHER_CTX *context;

	if (context == NULL)
		EVP_EncryptInit_ex(context = EVP_CIPHER_CTX_new(), EVP_aes_256_gcm(), NULL, key, NULL);
	return EVP_EncryptInit_ex(context, NULL, NULL, NULL, output) &&
		   EVP_EncryptUpdate(context, output, &size, bytes, size) &&
		   EVP_EncryptFinal_ex(context, output, &size) &&
		   EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, 16, output);
}

static int
compress(const unsigned char *bytes, int size)
{
	static struct libdeflate_compressor *context;

	if (context == NULL)
		context = libdeflate_alloc_compressor(1);
	return libdeflate_gzip_compress(context, bytes, size, output, sizeof(output)) > 0;
}

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
	return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

int
main(int argc, char **argv)
{
	const char *rule = argc == 2 ? argv[1] : "";
	int (*work)(const unsigned char *, int) = strcmp(rule, "hash") == 0		 ? hash
											  : strcmp(rule, "encrypt") == 0 ? encrypt
																			 : compress;
	static char lines[LINES_AT_ONCE][MAX_LINE_BYTES];
	int sizes[LINES_AT_ONCE];
	double seconds = 0;
	int count;

	/* A look at the clock costs nearly as much as a line's work. */
	do
	{
		double began;

		for (count = 0; count < LINES_AT_ONCE && fgets(lines[count], MAX_LINE_BYTES, stdin);
			 count++)
			sizes[count] = (int) strlen(lines[count]) - 1;
		began = now();
		for (int i = 0; i < count; i++)
			if (!work((unsigned char *) lines[i], sizes[i]))
				return EXIT_FAILURE;
		seconds += now() - began;
	} while (count > 0);
	return printf("%f\n", seconds) < 0;
}
