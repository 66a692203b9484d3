# The benchmark's floor: an output plugin that emits nothing.

MODULES = null_plugin

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
