/* Tells which schemas and enums have had a name changed between two looks at the catalog. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "backfill/renames.h"

typedef struct Named
{
	Oid oid;
	Oid owner; /* what is reported if the name changes */
	NameData name;
} Named;

/* In the order of their OIDs, which are the catalog's first column. */
static List *
read_names(Oid catalog_id, Oid index_id, int owner_column, int name_column)
{
	Relation catalog = table_open(catalog_id, AccessShareLock);
	TupleDesc desc = RelationGetDescr(catalog);
	SysScanDesc scan = systable_beginscan(catalog, index_id, true, NULL, 0, NULL);
	List *names = NIL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Named *named = palloc(sizeof(Named));
		bool isnull;

		named->oid = DatumGetObjectId(heap_getattr(tuple, 1, desc, &isnull));
		named->owner = DatumGetObjectId(heap_getattr(tuple, owner_column, desc, &isnull));
		namestrcpy(&named->name, DatumGetCString(heap_getattr(tuple, name_column, desc, &isnull)));
		names = lappend(names, named);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return names;
}

List *
names_of_schemas(void)
{
	return read_names(NamespaceRelationId, NamespaceOidIndexId, Anum_pg_namespace_oid,
					  Anum_pg_namespace_nspname);
}

List *
names_of_labels(void)
{
	return read_names(EnumRelationId, EnumOidIndexId, Anum_pg_enum_enumtypid,
					  Anum_pg_enum_enumlabel);
}

/* Returns the OIDs of those schemas, or of those enums. */
List *
names_changed(List *before, List *after)
{
	List *owners = NIL;

	for (int b = 0, a = 0; b < list_length(before) && a < list_length(after);)
	{
		const Named *old = list_nth(before, b);
		const Named *new = list_nth(after, a);

		if (old->oid == new->oid && strcmp(NameStr(old->name), NameStr(new->name)) != 0)
			owners = list_append_unique_oid(owners, new->owner);
		b += old->oid <= new->oid;
		a += new->oid <= old->oid;
	}
	return owners;
}

static bool
type_uses_types(Oid type, List *types)
{
	Oid inner;

	type = getBaseType(type);
	if (list_member_oid(types, type))
		return true;
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
		return relation_uses_types(get_typ_typrelid(type), types);
	inner = type_is_range(type)		   ? get_range_subtype(type)
			: type_is_multirange(type) ? get_multirange_range(type)
									   : get_element_type(type);
	return OidIsValid(inner) && type_uses_types(inner, types);
}

/* At any depth. */
bool
relation_uses_types(Oid relid, List *types)
{
	Relation relation;
	bool found = false;

	if (types == NIL)
		return false;
	relation = RelationIdGetRelation(relid);
	for (int i = 0; i < RelationGetNumberOfAttributes(relation) && !found; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(relation), i);

		found = !attribute->attisdropped && type_uses_types(attribute->atttypid, types);
	}
	RelationClose(relation);
	return found;
}
