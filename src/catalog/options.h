/* Options: what exists, and how a value that a user typed is read. */
#ifndef CDC_OPTIONS_H
#define CDC_OPTIONS_H

#include "nodes/pg_list.h"

typedef enum OutputForm
{
	OUTPUT_VALUE,
	OUTPUT_RECORD,
} OutputForm;

/* Bits of the "skip" option. */
#define SKIP_INSERT 0x01
#define SKIP_UPDATE 0x02
#define SKIP_DELETE 0x04
#define SKIP_TRUNCATE 0x08

/* The values in force for a pipeline, or for one of its tables. */
typedef struct Options
{
	bool schemas;
	char *topic_prefix;
	int skip;
	int queue_size;
	char *pipeline;
	int output;

	/* Options that only the shipper reads, as DefElems with plain values. */
	List *for_shipper;
} Options;

typedef enum OptionType
{
	OPTION_BOOL,
	OPTION_INTEGER,
	OPTION_STRING,
	OPTION_ENUM,
	OPTION_SET, /* any number of the choices, kept as a bit for each */
} OptionType;

/* Where an option can be given. */
#define ON_PIPELINE 0x01
#define ON_TABLE 0x02
#define ON_PLUGIN 0x04

/* In place of an offset into Options. */
#define FOR_SHIPPER (-1)

typedef struct OptionSpec
{
	const char *name;
	OptionType type;
	int scope;
	int offset;
	const char *default_value; /* NULL if the description says what applies */
	const char *description;

	int min;
	int max;
	int unit; /* GUC_UNIT_BYTE, GUC_UNIT_MS or 0 */
	const char *const *choices;

	/* For strings: returns what is wrong with the value, as a sentence, or NULL. */
	const char *(*check)(const char *value);
} OptionSpec;

/* Ends with a NULL name. */
extern const OptionSpec option_specs[];

extern const OptionSpec *option_find(const char *name, int scope);
extern char *option_canonical(const OptionSpec *spec, const char *value);
extern void options_init(Options *options);
extern void options_set(Options *options, const OptionSpec *spec, const char *value);

extern char *trim_spaces(const char *text);

#endif
