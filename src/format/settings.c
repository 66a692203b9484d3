/* Keeps a type's text from depending on any session, role or database setting. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/guc.h"

#include "format/settings.h"

static const struct
{
	const char *name;
	const char *value;
} pinned_settings[] = {
	{"array_nulls", "on"},
	{"bytea_output", "hex"},
	{"DateStyle", "ISO, MDY"},
	{"extra_float_digits", "1"},
	{"IntervalStyle", "postgres"},
	{"lc_monetary", "C"},
	{"quote_all_identifiers", "off"},
	{"search_path", "pg_catalog, pg_temp"},
	{"standard_conforming_strings", "on"},
	{"TimeZone", "UTC"},
	{"xmloption", "content"},
};

static bool pinned_for_session = false;

/* The nesting level of the settings that settings_pin() saved, or zero. */
static int saved_level = 0;

static void
apply(GucSource source, GucAction action)
{
	for (size_t i = 0; i < lengthof(pinned_settings); i++)
		set_config_option(pinned_settings[i].name, pinned_settings[i].value, PGC_SUSET, source,
						  action, true, 0, false);
}

/* For a process of our own, which then never pays for settings_pin(). */
void
settings_pin_for_session(void)
{
	apply(PGC_S_OVERRIDE, GUC_ACTION_SET);
	pinned_for_session = true;
}

static void
forget_at_transaction_end(XactEvent event, void *arg)
{
	saved_level = 0;
}

static void
forget_at_subtransaction_abort(SubXactEvent event, SubTransactionId id, SubTransactionId parent,
							   void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		saved_level = 0;
}

/*
 * Call before any input or output function. It holds until settings_release(), or until the
 * (sub)transaction aborts, as each one does that decoding replays.
 */
void
settings_pin(void)
{
	static bool registered = false;

	if (pinned_for_session || saved_level != 0)
		return;
	if (!registered)
	{
		RegisterXactCallback(forget_at_transaction_end, NULL);
		RegisterSubXactCallback(forget_at_subtransaction_abort, NULL);
		registered = true;
	}
	saved_level = NewGUCNestLevel();
	apply(PGC_S_SESSION, GUC_ACTION_SAVE);
}

void
settings_release(void)
{
	if (saved_level != 0)
		AtEOXact_GUC(true, saved_level);
	saved_level = 0;
}
