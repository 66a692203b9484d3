/* The order in which Java's HashMap yields its keys, and so the order of Debezium's maps. */
#ifndef CDC_JAVA_MAP_H
#define CDC_JAVA_MAP_H

#define JAVA_DEFAULT_CAPACITY 16

extern uint32 java_string_hash(const char *utf8);
extern int *java_map_order(const uint32 *hashes, int count, int initial_capacity);

#endif
