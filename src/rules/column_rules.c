/*
 * Which rule each column of a table is under.
 *
 * The rules are today's and the columns may be those of an earlier time, so in doubt the stricter
 * rule holds. One that protects matches by number and by name; one that reveals, by number alone.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/coverage.h"
#include "format/encoder.h"
#include "rules/column_rules.h"

static bool
rule_matches(const ColumnRule *rule, const char *name, AttrNumber attnum)
{
	return bms_is_member(attnum, rule->attnums) ||
		   (rule->kind > RULE_PLAIN && strcmp(rule->name, name) == 0);
}

/* Returns whether the user has chosen to send the column as it is. */
static bool
apply_table(const PipelineTable *table, const Column *column, ColumnVerdict *verdict)
{
	AttrNumber attnum = get_attnum(table->relid, column->name);
	bool included = false;
	bool chosen = false;
	ListCell *cell;

	foreach (cell, table->column_rules)
	{
		const ColumnRule *rule = lfirst(cell);

		if (!rule_matches(rule, column->name, attnum))
			continue;
		included |= rule->kind == RULE_INCLUDE;
		chosen |= rule->kind <= RULE_PLAIN;
		verdict->rule = Max(verdict->rule, rule->kind);
	}
	if (table->include_only && !included && verdict->rule != RULE_EXCLUDE)
		*verdict = (ColumnVerdict){RULE_EXCLUDE, REASON_NOT_INCLUDED};
	return chosen;
}

static bool
computed_from_protected(const Shape *shape, const Column *column, const ColumnVerdict *verdicts)
{
	for (int i = 0; i < shape->ncolumns; i++)
		if (bms_is_member(shape->columns[i].attnum, column->computed_from) &&
			rule_protects(verdicts[i].rule))
			return true;
	return false;
}

/*
 * One verdict for each column. A relation is under its own rules and under those of each ancestor,
 * so attaching a table never lifts one. The pipeline may be NULL.
 */
ColumnVerdict *
column_rules_resolve(const Pipeline *pipeline, Oid stored, const Shape *shape,
					 const Options *options)
{
	ColumnVerdict *verdicts = palloc(shape->ncolumns * sizeof(ColumnVerdict));
	List *lineage = coverage_ancestry(stored);
	Bitmapset *chosen = NULL;
	ListCell *cell;

	for (int i = 0; i < shape->ncolumns; i++)
		verdicts[i] = (ColumnVerdict){RULE_PLAIN, REASON_NONE};
	foreach (cell, lineage)
	{
		const PipelineTable *table = pipeline ? pipeline_table(pipeline, lfirst_oid(cell)) : NULL;

		for (int i = 0;
			 table && (table->column_rules || table->include_only) && i < shape->ncolumns; i++)
			if (apply_table(table, &shape->columns[i], &verdicts[i]))
				chosen = bms_add_member(chosen, i);
	}

	for (int i = 0; i < shape->ncolumns; i++)
	{
		const Column *column = &shape->columns[i];

		if (rule_protects(verdicts[i].rule))
			continue;
		if (column->computed_from && !bms_is_member(i, chosen) &&
			computed_from_protected(shape, column, verdicts))
			verdicts[i] = (ColumnVerdict){RULE_EXCLUDE, REASON_GENERATED};
		else if (verdicts[i].rule == RULE_COMPRESS &&
				 !encoder_can_compress(
					 encoder_create(column->type, column->typmod, options, false)))
			verdicts[i] = (ColumnVerdict){RULE_PLAIN, REASON_NOT_COMPRESSIBLE};
	}
	return verdicts;
}

static const Secret *
secret_of(const Pipeline *pipeline, RuleKind rule)
{
	return &pipeline->secrets[rule == RULE_HASH ? SECRET_HASH_SALT : SECRET_ENCRYPTION_KEY];
}

/* Returns NULL if the pipeline has all that this rule needs. */
static Problem *
secrets_problem(const Pipeline *pipeline, RuleKind rule)
{
	const Secret *secret;
	char *name;

	if (rule != RULE_HASH && rule != RULE_ENCRYPT)
		return NULL;
	secret = secret_of(pipeline, rule);
	name = quote_literal_cstr(pipeline->name);
	if (secret->trouble)
		return problem_create(true, secret->trouble, "Restore the file, or set the secret anew.");
	if (secret->values || (rule == RULE_HASH && pipeline->options->unsalted_hashes))
		return NULL;
	if (rule == RULE_ENCRYPT)
		return problem_create(
			true, "Encryption needs a key, and the pipeline has none.",
			psprintf(
				"Take one from cdc.generate_encryption_key(), keep it safe, and call cdc.set_encryption_key(%s, 'that key').",
				name));
	return problem_create(
		true,
		"Hashing needs a salt, and the pipeline has none. A plain hash of an email address or a number can be guessed.",
		psprintf(
			"Call cdc.set_hash_salt(%s, 'a long random string'), or for plain SHA-256 cdc.set_option(%s, 'unsalted_hashes', true).",
			name, name));
}

/* A file can appear later, so that error is one after which a worker tries again. */
void
secrets_require(const Pipeline *pipeline, RuleKind rule)
{
	Problem *problem = secrets_problem(pipeline, rule);

	if (problem)
		ereport(ERROR,
				errcode(secret_of(pipeline, rule)->trouble
							? ERRCODE_UNDEFINED_FILE
							: ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("pipeline \"%s\" lacks a secret", pipeline->name),
				errdetail("%s", problem->detail), errhint("%s", problem->hint));
}

void
secrets_require_all(const Pipeline *pipeline)
{
	for (int rule = 0; rule < RULE_KINDS; rule++)
		if (pipeline->uses_rule[rule])
			secrets_require(pipeline, rule);
}

static Problem *
key_problem(const Shape *shape, const ColumnVerdict *verdicts)
{
	static const char *const participles[] = {
		[RULE_COMPRESS] = "compressed", [RULE_ENCRYPT] = "encrypted", [RULE_EXCLUDE] = "excluded"};

	for (int k = 0; k < shape->nkeys; k++)
	{
		const ColumnVerdict *verdict = &verdicts[shape->keys[k]];

		if (verdict->rule != RULE_PLAIN && verdict->rule != RULE_HASH)
			return problem_create(
				true,
				psprintf("Column \"%s\" is part of the message key, so it cannot be %s.",
						 shape->columns[shape->keys[k]].name, participles[verdict->rule]),
				verdict->reason == REASON_NOT_INCLUDED
					? "Include it, or choose another key with the key_columns option."
					: "Hash it instead, or choose another key with the key_columns option.");
	}
	return NULL;
}

/* A staging table, a detached partition or a copy has the same data, and none of the rules. */
static Problem *
lookalike_problem(const Pipeline *pipeline, const Shape *shape, const ColumnVerdict *verdicts)
{
	ListCell *cell;

	for (int i = 0; i < shape->ncolumns; i++)
		foreach (cell, pipeline->protected_names)
		{
			const ProtectedName *protected = lfirst(cell);
			Problem *problem;

			if (rule_protects(verdicts[i].rule) ||
				pg_strcasecmp(shape->columns[i].name, protected->name) != 0 ||
				(OidIsValid(protected->only_in) && protected->only_in != shape->relid))
				continue;
			problem = problem_create(
				true,
				psprintf("Its column \"%s\" %s named like one that the pipeline protects.",
						 shape->columns[i].name, OidIsValid(protected->only_in) ? "was" : "is"),
				"Add the table with cdc.add_table(), with the rules that it needs.");
			problem->awaits_adding = true;
			return problem;
		}
	return NULL;
}

Problem *
column_rules_problem(const Pipeline *pipeline, const PipelineTable *table, const Shape *shape,
					 const ColumnVerdict *verdicts)
{
	Problem *problem = table->found ? lookalike_problem(pipeline, shape, verdicts) : NULL;

	/* An outbox has no key of this kind. */
	if (problem == NULL && table->options->format != FORMAT_OUTBOX)
		problem = key_problem(shape, verdicts);
	for (int i = 0; i < shape->ncolumns && problem == NULL; i++)
	{
		problem = secrets_problem(pipeline, verdicts[i].rule);
		if (verdicts[i].rule == RULE_COMPRESS && table->options->message_compression)
			problem = problem_create(
				true,
				psprintf(
					"Column \"%s\" is compressed, and so is each whole message. A pipeline can do only one of the two.",
					shape->columns[i].name),
				"Reset the column with cdc.reset_columns(), or the option message_compression.");
	}
	return problem;
}
