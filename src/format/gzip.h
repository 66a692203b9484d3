/* gzip, in both directions. Results are in the current memory context. */
#ifndef CDC_GZIP_H
#define CDC_GZIP_H

extern bytea *gzip_compress(const char *bytes, size_t size, int level);
extern bytea *gzip_decompress(const bytea *compressed);

#endif
