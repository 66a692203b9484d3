/* gzip, in both directions. Compression uses libdeflate if the build found it, and else zlib. */
#include "postgres.h"

#include <zlib.h>
#ifdef CDC_LIBDEFLATE
#include <libdeflate.h>
#endif

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "compat.h"
#include "format/gzip.h"

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define ZLIB_MEMORY_LEVEL 8
#define INFLATE_STEP_BYTES 65536

/* A compressor takes far longer to set up than a short value takes to compress, so each lasts. */
bytea *
gzip_compress(const char *bytes, size_t size, int level)
{
	bytea *result;
	size_t length;

#ifdef CDC_LIBDEFLATE
	static struct libdeflate_compressor *compressors[Z_BEST_COMPRESSION + 1];

	if (compressors[level] == NULL &&
		(compressors[level] = libdeflate_alloc_compressor(level)) == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	length = libdeflate_gzip_compress_bound(compressors[level], size);
	result = palloc(VARHDRSZ + length);
	length = libdeflate_gzip_compress(compressors[level], bytes, size, VARDATA(result), length);
#else
	static z_stream streams[Z_BEST_COMPRESSION + 1];
	z_stream *stream = &streams[level];

	if ((stream->state ? deflateReset(stream)
					   : deflateInit2(stream, level, Z_DEFLATED, GZIP_WINDOW_BITS,
									  ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY)) != Z_OK)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	stream->avail_out = deflateBound(stream, size);
	result = palloc(VARHDRSZ + stream->avail_out);
	stream->next_out = (Bytef *) VARDATA(result);
	stream->next_in = (Bytef *) unconstify(char *, bytes);
	stream->avail_in = size;
	length = deflate(stream, Z_FINISH) == Z_STREAM_END ? stream->total_out : 0;
#endif

	if (length == 0)
		elog(ERROR, "could not compress a value");
	SET_VARSIZE(result, VARHDRSZ + length);
	return result;
}

/* With these, an error leaves nothing of zlib's behind. */
static voidpf
zlib_palloc(voidpf opaque, uInt count, uInt size)
{
	return palloc((Size) count * size);
}

static void
zlib_pfree(voidpf opaque, voidpf memory)
{
	pfree(memory);
}

/* The result is limited to 1 GB, like any value. */
bytea *
gzip_decompress(const bytea *compressed)
{
	z_stream stream = {.next_in = (Bytef *) VARDATA_ANY(compressed),
					   .avail_in = VARSIZE_ANY_EXHDR(compressed),
					   .zalloc = zlib_palloc,
					   .zfree = zlib_pfree};
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
	StringInfoData out;

	initStringInfo(&out);
	out.len = VARHDRSZ;
	while (status == Z_OK)
	{
		CHECK_FOR_INTERRUPTS();
		enlargeStringInfo(&out, INFLATE_STEP_BYTES);
		stream.next_out = (Bytef *) out.data + out.len;
		stream.avail_out = INFLATE_STEP_BYTES;
		status = inflate(&stream, Z_NO_FLUSH);
		out.len += INFLATE_STEP_BYTES - (int) stream.avail_out;
	}
	if (status != Z_STREAM_END || stream.avail_in > 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
				errmsg("the value is not one whole gzip stream"));
	inflateEnd(&stream);
	SET_VARSIZE(out.data, out.len);
	return (bytea *) out.data;
}
