/* Encoders for the built-in geometric types and for PostGIS. Both go by well-known binary. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "port/pg_bswap.h"
#include "utils/geo_decls.h"

#include "format/json.h"
#include "format/types.h"

#define WKB_LITTLE_ENDIAN 1
#define WKB_POINT 1
#define WKB_LINESTRING 2
#define WKB_POLYGON 3
#define EWKB_HAS_SRID 0x20000000

#define NAMESPACE "io.debezium.data.geometry."

/* clang-format off */
#define POINT_FIELDS \
	SCHEMA_FIELD("double", false, "x") "," \
	SCHEMA_FIELD("double", false, "y") "," \
	SCHEMA_FIELD("bytes", true, "wkb") "," \
	SCHEMA_FIELD("int32", true, "srid")
#define LINE_FIELDS \
	SCHEMA_FIELD("double", false, "a") "," \
	SCHEMA_FIELD("double", false, "b") "," \
	SCHEMA_FIELD("double", false, "c")
#define GEOGRAPHY_FIELDS \
	SCHEMA_FIELD("bytes", false, "wkb") "," \
	SCHEMA_FIELD("int32", true, "srid")
#define GEOMETRY_FIELDS \
	GEOGRAPHY_FIELDS "," \
	"{\"type\":\"map\",\"keys\":{\"type\":\"string\",\"optional\":false}," \
	"\"values\":{\"type\":\"string\",\"optional\":false},\"optional\":true,\"field\":\"extensions\"}"
/* clang-format on */

static void
wkb_put_number(StringInfo wkb, uint64 bits, int size)
{
	for (int i = 0; i < size; i++, bits >>= BITS_PER_BYTE)
		put_char(wkb, (char) bits);
}

static StringInfo
wkb_begin(uint32 kind)
{
	StringInfo wkb = makeStringInfo();

	put_char(wkb, WKB_LITTLE_ENDIAN);
	wkb_put_number(wkb, kind, sizeof(uint32));
	return wkb;
}

static void
wkb_put_points(StringInfo wkb, const Point *points, int count)
{
	for (int i = 0; i < count; i++)
	{
		uint64 bits[2];

		memcpy(bits, &points[i], sizeof(bits));
		wkb_put_number(wkb, bits[0], sizeof(uint64));
		wkb_put_number(wkb, bits[1], sizeof(uint64));
	}
}

static StringInfo
wkb_linestring(const Point *points, int count)
{
	StringInfo wkb = wkb_begin(WKB_LINESTRING);

	wkb_put_number(wkb, count, sizeof(uint32));
	wkb_put_points(wkb, points, count);
	return wkb;
}

static StringInfo
wkb_polygon(const Point *points, int count, bool repeat_first)
{
	StringInfo wkb = wkb_begin(WKB_POLYGON);

	wkb_put_number(wkb, 1, sizeof(uint32));
	wkb_put_number(wkb, count + repeat_first, sizeof(uint32));
	wkb_put_points(wkb, points, count);
	wkb_put_points(wkb, points, repeat_first);
	return wkb;
}

/* Writes the text that precedes a number, and the number. */
static void
put_member(StringInfo out, const char *label, float8 number, const Encoder *encoder, Fit *fit)
{
	Fit own;

	put_text(out, label);
	own = put_double(out, number, encoder);
	*fit = Max(*fit, own);
}

static Fit
encode_point(StringInfo out, Datum value, Encoder *encoder)
{
	const Point *point = DatumGetPointP(value);
	StringInfo wkb = wkb_begin(WKB_POINT);
	Fit fit = FIT_EXACT;

	wkb_put_points(wkb, point, 1);
	put_member(out, "{\"x\":", point->x, encoder, &fit);
	put_member(out, ",\"y\":", point->y, encoder, &fit);
	put_text(out, ",\"wkb\":");
	json_put_base64(out, wkb->data, wkb->len);
	put_text(out, ",\"srid\":null}");
	return fit;
}

void
setup_point(Encoder *encoder)
{
	encoder_define_struct(encoder, encode_point, POINT_FIELDS, NAMESPACE "Point",
						  "Geometry (POINT)");
}

static Fit
encode_circle(StringInfo out, Datum value, Encoder *encoder)
{
	CIRCLE *circle = DatumGetCircleP(value);
	Fit fit;

	put_text(out, "{\"center\":");
	fit = encode_point(out, PointPGetDatum(&circle->center), encoder);
	put_member(out, ",\"radius\":", circle->radius, encoder, &fit);
	put_char(out, '}');
	return fit;
}

void
setup_circle(Encoder *encoder)
{
	Encoder center = {0};

	setup_point(&center);
	encoder_define_struct(
		encoder, encode_circle,
		psprintf("{%s,\"field\":\"center\"}," SCHEMA_FIELD("double", false, "radius"),
				 encoder_schema(&center, false)),
		NAMESPACE "Circle", "Geometry (CIRCLE)");
	encoder->always_optional = true;
}

static Fit
encode_line(StringInfo out, Datum value, Encoder *encoder)
{
	const LINE *line = DatumGetLineP(value);
	Fit fit = FIT_EXACT;

	put_member(out, "{\"a\":", line->A, encoder, &fit);
	put_member(out, ",\"b\":", line->B, encoder, &fit);
	put_member(out, ",\"c\":", line->C, encoder, &fit);
	put_char(out, '}');
	return fit;
}

void
setup_line(Encoder *encoder)
{
	encoder_define_struct(encoder, encode_line, LINE_FIELDS, NAMESPACE "Line", "Geometry (LINE)");
	encoder->always_optional = true;
}

static Fit
put_shape(StringInfo out, StringInfo wkb, const char *extensions)
{
	put_text(out, "{\"wkb\":");
	json_put_base64(out, wkb->data, wkb->len);
	appendStringInfo(out, ",\"srid\":null,\"extensions\":{%s}}", extensions);
	return FIT_EXACT;
}

static Fit
encode_box(StringInfo out, Datum value, Encoder *encoder)
{
	const BOX *box = DatumGetBoxP(value);
	Point corners[] = {box->high, {box->high.x, box->low.y}, box->low, {box->low.x, box->high.y}};

	return put_shape(out, wkb_polygon(corners, lengthof(corners), true), "\"type\":\"box\"");
}

static Fit
encode_lseg(StringInfo out, Datum value, Encoder *encoder)
{
	return put_shape(out, wkb_linestring(DatumGetLsegP(value)->p, 2), "\"type\":\"lseg\"");
}

static Fit
encode_path(StringInfo out, Datum value, Encoder *encoder)
{
	const PATH *path = DatumGetPathP(value);

	return put_shape(
		out, wkb_linestring(path->p, path->npts),
		psprintf("\"type\":\"path\",\"closed\":\"%s\"", path->closed ? "true" : "false"));
}

static Fit
encode_polygon(StringInfo out, Datum value, Encoder *encoder)
{
	const POLYGON *polygon = DatumGetPolygonP(value);
	const Point *first = polygon->p;
	const Point *last = first + polygon->npts - 1;
	bool open = last != first && (first->x != last->x || first->y != last->y);

	return put_shape(out, wkb_polygon(first, polygon->npts, open), "\"type\":\"polygon\"");
}

static void
define_geometry(Encoder *encoder, EncodeFunction encode)
{
	encoder_define_struct(encoder, encode, GEOMETRY_FIELDS, NULL, "Geometry");
	encoder->schema_details =
		psprintf(",\"name\":\"" NAMESPACE "Geometry\",\"version\":2%s", encoder->schema_details);
	encoder->always_optional = true;
}

void
setup_shape(Encoder *encoder)
{
	define_geometry(encoder, encoder->type == BOXOID	? encode_box
							 : encoder->type == LSEGOID ? encode_lseg
							 : encoder->type == PATHOID ? encode_path
														: encode_polygon);
}

static uint32
ewkb_word(const uint8 *ewkb, int index)
{
	const uint8 *bytes = ewkb + 1 + index * sizeof(uint32);
	uint32 word = bytes[0] | bytes[1] << 8 | bytes[2] << 16 | (uint32) bytes[3] << 24;

	return ewkb[0] == WKB_LITTLE_ENDIAN ? word : pg_bswap32(word);
}

/* PostGIS's text is extended WKB in hex: byte order, type with flags, and perhaps an SRID. */
static Fit
put_postgis(StringInfo out, Datum value, Encoder *encoder, const char *ending)
{
	char *hex = encoder_text(encoder, value);
	size_t digits = strlen(hex);
	size_t size = digits / 2;
	uint8 *ewkb = palloc(size);

	/* Another extension may have a type of the same name. */
	if (size < 1 + 2 * sizeof(uint32) || digits % 2 != 0 ||
		strspn(hex, "0123456789ABCDEF") != digits)
		return FIT_NONE;
	hex_decode(hex, digits, (char *) ewkb);

	put_text(out, "{\"wkb\":");
	json_put_base64(out, ewkb, (int) size);
	put_text(out, ",\"srid\":");
	if (ewkb_word(ewkb, 0) & EWKB_HAS_SRID)
		put_integer(out, (int32) ewkb_word(ewkb, 1));
	else
		put_text(out, "null");
	put_text(out, ending);
	return FIT_EXACT;
}

static Fit
encode_geometry(StringInfo out, Datum value, Encoder *encoder)
{
	return put_postgis(out, value, encoder, ",\"extensions\":null}");
}

void
setup_geometry(Encoder *encoder)
{
	define_geometry(encoder, encode_geometry);
}

static Fit
encode_geography(StringInfo out, Datum value, Encoder *encoder)
{
	return put_postgis(out, value, encoder, "}");
}

void
setup_geography(Encoder *encoder)
{
	encoder_define_struct(encoder, encode_geography, GEOGRAPHY_FIELDS, NAMESPACE "Geography",
						  "Geography");
}
