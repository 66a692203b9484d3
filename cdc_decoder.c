/* The module's entry points. */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "api/log_guard.h"
#include "capture/plugin.h"
#include "worker/launcher.h"
#include "worker/run_actions.h"
#include "worker/shared.h"
#include "worker/wal_wait.h"
#include "worker/controller.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);
PGDLLEXPORT void _PG_output_plugin_init(OutputPluginCallbacks *callbacks);

void
_PG_init(void)
{
	/* The plugin and the configuration calls also work without preloading. */
	run_actions_init();
	log_guard_init();
	if (!process_shared_preload_libraries_in_progress)
		return;

	controller_define_settings();
	shared_init();
	wal_wait_init();
	launcher_register();
}

void
_PG_output_plugin_init(OutputPluginCallbacks *callbacks)
{
	plugin_fill_callbacks(callbacks);
}
