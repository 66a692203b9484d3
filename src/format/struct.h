/* A row, or its key, as a Kafka Connect struct: its values and its schema. */
#ifndef CDC_STRUCT_H
#define CDC_STRUCT_H

#include "format/encoded_row.h"
#include "format/encoder.h"
#include "table/change.h"
#include "table/shape.h"

/* How one value went out. Each message's schema says so, and so stays true of its payload. */
typedef enum FieldForm
{
	FORM_DECLARED,
	FORM_INEXACT, /* as declared, but its text says more */
	FORM_ABSENT,  /* null, though the column is NOT NULL */
	FORM_TEXT,	  /* the type's text, because its usual schema cannot hold the value */
	FORM_NESTED,  /* and beyond: an array of one dimension and more, unlike the declared one */
} FieldForm;

typedef struct Field
{
	int column; /* index into the Shape and its Rows */
	int slot;	/* index into a Row's encoded values: its columns, and then its key's */
	bool compressed;
	Encoder *encoder;
	bool optional;
	bool in_identity;
	char *name;			  /* as JSON */
	StringInfoData label; /* what precedes the value: a brace or comma, the name, a colon */
	char *schema;		  /* its members but the name, for FORM_DECLARED */
} Field;

typedef struct Struct
{
	int nfields;
	Field *fields;
	char *name;
} Struct;

/* The forms of the values that were last written. */
typedef struct Forms
{
	bool unusual; /* they need another schema than the expected forms */
	bool inexact;
	FieldForm *of_field;
} Forms;

extern Field field_create(const Shape *shape, int column, const Options *options, bool in_key);
extern FieldForm field_put_value(StringInfo out, const Field *field, const Row *row);
extern const char *field_schema(const Field *field, FieldForm form);

extern Struct *struct_for_row(const Shape *shape, const Options *options, char *name);
extern Struct *struct_for_key(const Shape *shape, const Options *options, char *name);
extern Forms forms_create(const Struct *layout, bool identity_only);

extern void struct_encode(StringInfo out, const Struct *layout, const Row *row,
						  EncodedValue *values);
extern void struct_put_values(StringInfo out, const Struct *layout, const Row *row, Forms *forms);
extern void struct_put_exact(StringInfo out, const Struct *layout, const Row *row,
							 const Forms *forms);
extern void struct_put_schema(StringInfo out, const Struct *layout, const Forms *forms,
							  bool optional, const char *field_name);

#endif
