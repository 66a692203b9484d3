/* Encoders for bytea and bit strings. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/varbit.h"

#include "compat.h"
#include "format/json.h"
#include "format/types.h"

static Fit
encode_base64(StringInfo out, Datum value, Encoder *encoder)
{
	bytea *bytes = DatumGetByteaPP(value);

	json_put_base64(out, VARDATA_ANY(bytes), (int) VARSIZE_ANY_EXHDR(bytes));
	return FIT_EXACT;
}

static Fit
encode_base64_url_safe(StringInfo out, Datum value, Encoder *encoder)
{
	int start = out->len;

	encode_base64(out, value, encoder);
	for (char *c = out->data + start; c < out->data + out->len; c++)
		*c = (char) (*c == '+' ? '-' : *c == '/' ? '_' : *c);
	return FIT_EXACT;
}

static Fit
encode_hex(StringInfo out, Datum value, Encoder *encoder)
{
	bytea *bytes = DatumGetByteaPP(value);
	int size = (int) VARSIZE_ANY_EXHDR(bytes);

	put_char(out, '"');
	hex_encode(VARDATA_ANY(bytes), size, put_reserve(out, 2 * size));
	out->len += 2 * size;
	put_char(out, '"');
	return FIT_EXACT;
}

void
setup_bytea(Encoder *encoder)
{
	static const EncodeFunction functions[] = {
		[BINARY_BYTES] = encode_base64,
		[BINARY_BASE64] = encode_base64,
		[BINARY_BASE64_URL_SAFE] = encode_base64_url_safe,
		[BINARY_HEX] = encode_hex,
	};
	BinaryHandling mode = encoder->options->binary_handling;

	encoder_define(encoder, functions[mode], mode == BINARY_BYTES ? "bytes" : "string", NULL);

	/* In hex the plain text stands out. Elsewhere it would decode as base64, to other bytes. */
	if (mode != BINARY_HEX)
	{
		StringInfo placeholder = makeStringInfo();

		encoder->encode(placeholder, CStringGetTextDatum(UNAVAILABLE_TEXT), encoder);
		encoder->placeholder = put_end(placeholder);
		encoder->placeholder_is_honest = true;
	}
}

static inline bool
bit_is_set(const VarBit *bits, int index)
{
	return bits->bit_dat[index / BITS_PER_BYTE] & (HIGHBIT >> index % BITS_PER_BYTE);
}

static Fit
encode_one_bit(StringInfo out, Datum value, Encoder *encoder)
{
	VarBit *bits = DatumGetVarBitP(value);

	if (VARBITLEN(bits) != 1)
		return FIT_NONE;
	put_text(out, bit_is_set(bits, 0) ? "true" : "false");
	return FIT_EXACT;
}

/* The string read as a number: little-endian, and with no high zero bytes. */
static Fit
encode_bits(StringInfo out, Datum value, Encoder *encoder)
{
	VarBit *bits = DatumGetVarBitP(value);
	int count = VARBITLEN(bits);
	int size = (int) VARBITBYTES(bits);
	uint8 *bytes = palloc0(size);
	bool length_is_known = encoder->type == BITOID && count == encoder->typmod;

	for (int i = 0; i < count; i++)
		bytes[i / BITS_PER_BYTE] |= bit_is_set(bits, count - 1 - i) << i % BITS_PER_BYTE;
	while (size > 0 && bytes[size - 1] == 0)
		size--;
	json_put_base64(out, bytes, size);

	/* A number has no leading zeros. */
	return length_is_known || count == 0 || bit_is_set(bits, 0) ? FIT_EXACT : FIT_INEXACT;
}

void
setup_bits(Encoder *encoder)
{
	if (encoder->typmod == 1)
	{
		encoder_define(encoder, encode_one_bit, "boolean", NULL);
		return;
	}
	encoder_define(encoder, encode_bits, "bytes", "io.debezium.data.Bits");
	encoder_add_details(encoder, psprintf("\"parameters\":{\"length\":\"%d\"}",
										  encoder->typmod < 0 ? PG_INT32_MAX : encoder->typmod));
}
