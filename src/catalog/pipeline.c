/* A pipeline's configuration, as loaded from the extension's tables. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/pg_lsn.h"

#include "catalog/pipeline.h"
#include "catalog/store.h"

/* Stored options are a JSON object of strings. Those given to the plugin come on top. */
static void
apply_options(Options *options, Jsonb *stored, List *overrides)
{
	JsonbIterator *iterator = stored ? JsonbIteratorInit(&stored->root) : NULL;
	JsonbIteratorToken token;
	JsonbValue item;
	const OptionSpec *spec = NULL;
	ListCell *cell;

	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			spec = option_find(pnstrdup(item.val.string.val, item.val.string.len),
							   ON_PIPELINE | ON_TABLE);
		else if (token == WJB_VALUE && item.type == jbvString)
			options_set(options, spec, pnstrdup(item.val.string.val, item.val.string.len));
	}
	foreach (cell, overrides)
	{
		DefElem *given = lfirst(cell);

		options_set(options, option_find(given->defname, ON_PLUGIN),
					given->arg ? defGetString(given) : "on");
	}
}

/* The defaults, with the stored options (if any) and then the plugin's on top. */
Options *
pipeline_options(const char *name, Jsonb *stored, List *overrides)
{
	Options *options = palloc(sizeof(Options));

	options_init(options);
	options->topic_prefix = pstrdup(name);
	apply_options(options, stored, overrides);
	return options;
}

static CaptureStart
capture_start(const StoreScan *scan)
{
	return (CaptureStart){DatumGetLSN(store_get(scan, "captured_from")),
						  DatumGetTransactionId(store_get(scan, "added_by"))};
}

static void
load_tables(Pipeline *pipeline, List *overrides, Snapshot snapshot)
{
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(PipelineTable), .hcxt = CurrentMemoryContext};
	StoreScan scan = store_scan_begin("_table", pipeline->name, snapshot);

	pipeline->tables =
		hash_create("pipeline tables", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	while (store_scan_next(&scan))
	{
		Oid relid = DatumGetObjectId(store_get(&scan, "tbl"));
		Jsonb *stored = DatumGetJsonbP(store_get(&scan, "options"));
		PipelineTable *table = hash_search(pipeline->tables, &relid, HASH_ENTER, NULL);

		*table = (PipelineTable){.relid = relid, .options = pipeline->options};
		if (JB_ROOT_COUNT(stored) > 0)
		{
			Options *own = palloc(sizeof(Options));

			*own = *pipeline->options;
			apply_options(own, stored, overrides);
			table->options = own;
		}
	}

	scan = store_scan_begin("_run_table", pipeline->name, snapshot);
	while (store_scan_next(&scan))
	{
		Oid relid = DatumGetObjectId(store_get(&scan, "tbl"));
		PipelineTable *table = hash_search(pipeline->tables, &relid, HASH_FIND, NULL);

		if (table)
			table->start = capture_start(&scan);
	}
}

static void
load_schemas(Pipeline *pipeline, Snapshot snapshot)
{
	StoreScan scan = store_scan_begin("_schema", pipeline->name, snapshot);
	ListCell *cell;

	while (store_scan_next(&scan))
	{
		PipelineSchema *schema = palloc0(sizeof(PipelineSchema));

		schema->name = store_get_text(&scan, "name");
		schema->namespace = get_namespace_oid(schema->name, true);
		schema->except_names = strings_of_array(store_get(&scan, "except_names"));
		pipeline->schemas = lappend(pipeline->schemas, schema);
	}

	scan = store_scan_begin("_run_schema", pipeline->name, snapshot);
	while (store_scan_next(&scan))
		foreach (cell, pipeline->schemas)
			if (strcmp(((PipelineSchema *) lfirst(cell))->name, store_get_text(&scan, "name")) == 0)
				((PipelineSchema *) lfirst(cell))->start = capture_start(&scan);

	scan = store_scan_begin("_exception", pipeline->name, snapshot);
	while (store_scan_next(&scan))
		pipeline->excepted =
			lappend_oid(pipeline->excepted, DatumGetObjectId(store_get(&scan, "tbl")));
}

/*
 * Allocates in the current memory context. Needs a transaction, and no historic snapshot.
 * "overrides" are plugin options, as DefElems.
 */
Pipeline *
pipeline_load(const char *name, List *overrides)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	Snapshot snapshot = store_snapshot_begin();
	StoreScan scan = store_scan_begin("_pipeline", name, snapshot);

	while (store_scan_next(&scan))
	{
		pipeline->name = pstrdup(name);
		pipeline->destination = destination_parse(store_get_text(&scan, "destination"));
		pipeline->options =
			pipeline_options(name, DatumGetJsonbP(store_get(&scan, "options")), overrides);
	}
	if (pipeline->name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not exist", name),
				errhint("The view cdc.pipelines lists the pipelines of this database."));

	load_tables(pipeline, overrides, snapshot);
	load_schemas(pipeline, snapshot);
	store_snapshot_end(snapshot);
	return pipeline;
}

const PipelineTable *
pipeline_table(const Pipeline *pipeline, Oid relid)
{
	return hash_search(pipeline->tables, &relid, HASH_FIND, NULL);
}

/* The relation that every change of configuration invalidates, to make decoding reload. */
Oid
pipeline_signal_relid(void)
{
	return store_relid("_pipeline");
}
