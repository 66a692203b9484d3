/* A row, or its key, as a Kafka Connect struct: its values and its schema. */
#ifndef CDC_STRUCT_H
#define CDC_STRUCT_H

#include "format/encoder.h"
#include "table/change.h"
#include "table/shape.h"

/* How one value went out. Each message's schema says so, and so stays true of its payload. */
typedef enum FieldForm
{
	FORM_DECLARED,
	FORM_ABSENT, /* null, though the column is NOT NULL */
	FORM_TEXT,	 /* the type's text, because its usual schema cannot hold the value */
} FieldForm;

typedef struct Field
{
	int column; /* index into the Shape and its Rows */
	Encoder *encoder;
	bool optional;
	bool in_identity;
	char *name;			  /* as JSON */
	StringInfoData label; /* what precedes the value: a brace or comma, the name, a colon */
	char *schema;		  /* for FORM_DECLARED */
} Field;

typedef struct Struct
{
	int nfields;
	Field *fields;
	char *name;
} Struct;

/* The forms of the values that were last written. Unless "unusual", all are as expected. */
typedef struct Forms
{
	bool unusual;
	FieldForm *of_field;
} Forms;

extern Struct *struct_for_row(const Shape *shape, const Options *options, char *name);
extern Struct *struct_for_key(const Shape *shape, const Struct *row, char *name);
extern Forms forms_create(const Struct *layout, bool identity_only);

extern void struct_put_values(StringInfo out, const Struct *layout, const Row *row, Forms *forms);
extern void struct_put_schema(StringInfo out, const Struct *layout, const Forms *forms,
							  const char *field_name);

#endif
