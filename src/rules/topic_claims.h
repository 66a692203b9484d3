/* Keeps two tables from sharing a topic, when a rename or a new table makes their names collide. */
#ifndef CDC_TOPIC_CLAIMS_H
#define CDC_TOPIC_CLAIMS_H

#include "catalog/pipeline.h"
#include "table/shape.h"

typedef struct TopicClaims TopicClaims;

extern TopicClaims *topic_claims_create(const Pipeline *pipeline);
extern void topic_claims_touch(TopicClaims *claims, Oid relid);
extern Problem *topic_claim(TopicClaims *claims, Oid relid, bool *any_displaced);

#endif
