/* The encoder for a compressed column: base64 of the gzip of its text or its bytes. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "format/gzip.h"
#include "format/json.h"
#include "format/types.h"

/* Strings of any length and bytea. Times, enums and hstore are strings too, but of another kind. */
bool
encoder_can_compress(const Encoder *encoder)
{
	return encoder->type == BYTEAOID || (encoder->length == -1 && encoder->is_its_text);
}

static Fit
encode_compressed(StringInfo out, Datum value, Encoder *encoder)
{
	const struct varlena *plain =
		encoder->type == BYTEAOID ? packed_value(value) : encoder_utf8(encoder, value);
	bytea *compressed = gzip_compress(VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain),
									  encoder->options->compression_level);

	json_put_base64(out, VARDATA(compressed), (int) VARSIZE(compressed) - VARHDRSZ);
	return FIT_EXACT;
}

/* The schema and the placeholder stay. A default would have to be compressed too, so it goes. */
void
encoder_compress(Encoder *encoder)
{
	encoder->encode = encode_compressed;
	encoder->default_stand_in = NULL;
}
