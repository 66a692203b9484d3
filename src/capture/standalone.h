/* The plugin's output when it is used on its own, through SQL or a replication connection. */
#ifndef CDC_STANDALONE_H
#define CDC_STANDALONE_H

#include "replication/logical.h"

#include "catalog/options.h"
#include "format/message.h"

extern OutputPluginOutputType standalone_output_type(void);
extern Sink *standalone_sink(LogicalDecodingContext *context, OutputForm form);

#endif
