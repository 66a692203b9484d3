/* The part of a plan that is particular to destinations with tables. */
#ifndef CDC_LANDING_H
#define CDC_LANDING_H

#include "rules/apply.h"

extern char *landing_name(const char *schema_name, const char *table_name, const Options *options,
						  bool of_history);
extern Problem *landing_examine(TablePlan *plan);
extern Problem *landing_parquet_problem(const TablePlan *plan);
extern Problem *landing_keyless_problem(const TablePlan *plan);
extern Writer *landing_writer(const TablePlan *plan, bool for_history);
extern void landing_publish(const TablePlan *plan, const Change *change, bool moves,
							const Outlet *outlet);

#endif
