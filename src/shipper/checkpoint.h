/* A checkpoint as a destination stores it. */
#ifndef CDC_CHECKPOINT_H
#define CDC_CHECKPOINT_H

#include "shipper/frame.h"

extern const char *checkpoint_format(const Checkpoint *checkpoint);
extern bool checkpoint_parse(const char *text, Checkpoint *checkpoint);

#endif
