/* Kafka's rules for topic names, and Debezium's way of meeting them. */
#ifndef CDC_TOPIC_H
#define CDC_TOPIC_H

#define MAX_TOPIC_LENGTH 249

extern const char *topic_check_name(const char *name);
extern char *topic_sanitize(const char *utf8_name);

#endif
