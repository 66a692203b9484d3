/* Iceberg's documents and Avro's records are all held as Jansson's values. */
#ifndef CDC_ICEBERG_JSON_H
#define CDC_ICEBERG_JSON_H

#include <jansson.h>

#include "shipper/store/scratch_files.h"

/* These take the value over, or return one, that is good until forget_scratch(). */
extern json_t *scratch_json(json_t *value);
extern json_t *json_make(const char *format, ...);
extern json_t *json_parse(const char *text); /* NULL for NULL, and for what is no JSON */
extern const char *json_text(const json_t *value);

/* Gives back scratch memory too. */
extern void forget_scratch(void);

/* Of an object, which may be NULL. What is not there is NULL or zero. */
#define member(object, name) json_object_get(object, name)
#define text_of(object, name) json_string_value(member(object, name))
#define number_of(object, name) ((long long) json_integer_value(member(object, name)))

#define set_text(object, name, text) json_object_set_new(object, name, json_string(text))
#define set_number(object, name, number) json_object_set_new(object, name, json_integer(number))

/* Replaces a value that outlasts scratch memory. */
extern void json_keep(json_t **kept, json_t *value);

/* NULL is the same as NULL. */
extern bool same_text(const char *a, const char *b);

#endif
