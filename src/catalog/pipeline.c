/* A pipeline's configuration, as loaded from the extension's tables. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/pg_lsn.h"

#include "catalog/pipeline.h"
#include "catalog/store.h"

const char *const rule_names[] = {"include", "plain", "compress", "encrypt", "hash", "exclude"};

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
	if (stored && options->row_filter_author)
		options->row_filter_role = get_role_oid(options->row_filter_author, true);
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

/*
 * Fits the two to each other: tables have no place for what is not a row. Returns the same
 * options.
 */
Options *
pipeline_options_for(Destination *destination, Options *options)
{
	options->destination_kind = destination->kind;
	if (destination->kind == TO_FILES)
	{
		options->message_compression = 0;
		options->merge_steps = 1;
	}
	if (destination->kind == TO_FILES && options->file_format == FILES_PARQUET)
	{
		destination->shipper = "cdc_shipper_parquet";
		destination->library = "libduckdb and libcurl";
	}
	if (options_make_rows(options))
	{
		options->transaction_metadata = options->logical_messages = false;
		options->heartbeat_interval = options->message_compression = 0;
	}
	return options;
}

static CaptureStart
capture_start(const StoreScan *scan)
{
	return (CaptureStart){DatumGetLSN(store_get(scan, "captured_from")),
						  DatumGetTransactionId(store_get(scan, "added_by"))};
}

static ColumnRule *
column_rule(const StoreScan *scan)
{
	ColumnRule *rule = palloc0(sizeof(ColumnRule));
	ArrayType *attnums = DatumGetArrayTypeP(store_get(scan, "attnums"));
	char *kind = store_get_text(scan, "rule");

	/* Whatever is not understood is the strictest. */
	while (rule->kind < RULE_EXCLUDE && strcmp(rule_names[rule->kind], kind) != 0)
		rule->kind++;
	rule->name = store_get_text(scan, "name");
	for (int i = 0; i < ArrayGetNItems(ARR_NDIM(attnums), ARR_DIMS(attnums)); i++)
		rule->attnums = bms_add_member(rule->attnums, ((int16 *) ARR_DATA_PTR(attnums))[i]);
	return rule;
}

static PipelineTable *
table_of_row(const Pipeline *pipeline, const StoreScan *scan, HASHACTION action)
{
	Oid relid = DatumGetObjectId(store_get(scan, "tbl"));

	return hash_search(pipeline->tables, &relid, action, NULL);
}

/* One table, or with an invalid OID all of them. */
static void
load_tables(Pipeline *pipeline, Oid relid, List *overrides, Snapshot snapshot)
{
	StoreScan scan = store_scan_begin("_table", pipeline->name, relid, snapshot);
	PipelineTable *table;

	while (store_scan_next(&scan))
	{
		Jsonb *stored = DatumGetJsonbP(store_get(&scan, "options"));

		table = table_of_row(pipeline, &scan, HASH_ENTER);
		*table = (PipelineTable){.relid = table->relid,
								 .options = pipeline->options,
								 .include_only = DatumGetBool(store_get(&scan, "include_only"))};
		if (JB_ROOT_COUNT(stored) > 0)
		{
			Options *own = palloc(sizeof(Options));

			*own = *pipeline->options;
			apply_options(own, stored, overrides);
			table->options = own;
		}
	}

	scan = store_scan_begin("_column", pipeline->name, relid, snapshot);
	while (store_scan_next(&scan))
		if ((table = table_of_row(pipeline, &scan, HASH_FIND)) != NULL)
		{
			ColumnRule *rule = column_rule(&scan);

			table->column_rules = lappend(table->column_rules, rule);
			pipeline->uses_rule[rule->kind] = true;
		}

	scan = store_scan_begin("_run_table", pipeline->name, relid, snapshot);
	while (store_scan_next(&scan))
		if ((table = table_of_row(pipeline, &scan, HASH_FIND)) != NULL)
			table->start = capture_start(&scan);
}

static void
protect_name(Pipeline *pipeline, char *name, Oid only_in)
{
	ProtectedName *protected = palloc(sizeof(ProtectedName));

	*protected = (ProtectedName){name, only_in};
	pipeline->protected_names = lappend(pipeline->protected_names, protected);
}

static void
load_schemas(Pipeline *pipeline, Snapshot snapshot)
{
	StoreScan scan = store_scan_begin("_schema", pipeline->name, InvalidOid, snapshot);
	ListCell *cell;

	while (store_scan_next(&scan))
	{
		PipelineSchema *schema = palloc0(sizeof(PipelineSchema));

		schema->name = store_get_text(&scan, "name");
		schema->namespace = get_namespace_oid(schema->name, true);
		schema->except_names = strings_of_array(store_get(&scan, "except_names"));
		pipeline->schemas = lappend(pipeline->schemas, schema);
	}

	scan = store_scan_begin("_run_schema", pipeline->name, InvalidOid, snapshot);
	while (store_scan_next(&scan))
		foreach (cell, pipeline->schemas)
			if (strcmp(((PipelineSchema *) lfirst(cell))->name, store_get_text(&scan, "name")) == 0)
				((PipelineSchema *) lfirst(cell))->start = capture_start(&scan);

	scan = store_scan_begin("_exception", pipeline->name, InvalidOid, snapshot);
	while (store_scan_next(&scan))
		pipeline->excepted =
			lappend_oid(pipeline->excepted, DatumGetObjectId(store_get(&scan, "tbl")));

	/* They matter only to tables that are found in a schema. */
	if (pipeline->schemas == NIL)
		return;
	scan = store_scan_begin("_protected_name", pipeline->name, InvalidOid, snapshot);
	while (store_scan_next(&scan))
		protect_name(pipeline, store_get_text(&scan, "name"), InvalidOid);
	scan = store_scan_begin("_renamed_lookalike", pipeline->name, InvalidOid, snapshot);
	while (store_scan_next(&scan))
		protect_name(pipeline, store_get_text(&scan, "name"),
					 DatumGetObjectId(store_get(&scan, "tbl")));
}

static Pipeline *
load(const char *name, List *relids, List *overrides)
{
	Pipeline *pipeline = palloc0(sizeof(Pipeline));
	HASHCTL control = {
		.keysize = sizeof(Oid), .entrysize = sizeof(PipelineTable), .hcxt = CurrentMemoryContext};
	ListCell *cell;
	Snapshot snapshot = store_snapshot_begin();
	StoreScan scan = store_scan_begin("_pipeline", name, InvalidOid, snapshot);

	while (store_scan_next(&scan))
	{
		pipeline->name = pstrdup(name);
		pipeline->destination = destination_parse(store_get_text(&scan, "destination"));
		pipeline->set_by_superuser = DatumGetBool(store_get(&scan, "set_by_superuser"));
		pipeline->options = pipeline_options_for(
			&pipeline->destination,
			pipeline_options(name, DatumGetJsonbP(store_get(&scan, "options")), overrides));
	}
	if (pipeline->name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("pipeline \"%s\" does not exist", name),
				errhint("The view cdc.pipelines lists the pipelines of this database."));

	pipeline->tables =
		hash_create("pipeline tables", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach (cell, relids)
		load_tables(pipeline, lfirst_oid(cell), overrides, snapshot);
	load_schemas(pipeline, snapshot);
	store_snapshot_end(snapshot);

	for (int kind = 0; kind < SECRET_KINDS; kind++)
		pipeline->secrets[kind] = secret_load(name, kind);
	return pipeline;
}

/*
 * Allocates in the current memory context. Needs a transaction, and no historic snapshot.
 * "overrides" are plugin options, as DefElems.
 */
Pipeline *
pipeline_load(const char *name, List *overrides)
{
	return load(name, list_make1_oid(InvalidOid), overrides);
}

/* The same, but it knows no other added tables than these. */
Pipeline *
pipeline_load_part(const char *name, List *relids)
{
	return load(name, relids, NIL);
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
