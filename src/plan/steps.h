#pragma once

#include "plan/builder.h"

// Each step plans one piece of syntax and returns the rows that come out of it.
namespace weir::plan {

// These two give a relation with one binding: the output columns.
Result<Relation> plan_query(Builder& builder, const sql::Query& query);
// `sorted_by` is the query whose ORDER BY may also use this SELECT's input.
Result<Relation> plan_select(Builder& builder, const sql::Select& select, const sql::Query* sorted_by);

Result<Relation> plan_from(Builder& builder, const sql::From& from);
Result<Relation> plan_source(Builder& builder, const sql::Expr& call);
bool is_user_operator(const Builder& builder, const sql::Expr& call);
Result<Relation> plan_user_operator(Builder& builder, const sql::Expr& call);
Relation plan_one_row(Builder& builder);
Relation plan_table_scan(Builder& builder, const std::string& name, const TableInfo& table);
Result<Relation> plan_join(Builder& builder, const sql::From& join);
bool is_table_function(const sql::From& from);
Result<Relation> plan_table_function(Builder& builder, Relation left, const sql::From& from, bool keep_empty);
Result<Relation> plan_match(Builder& builder, Relation input, const sql::MatchRecognize& match);
Result<Sink> plan_sink(Builder& builder, const Relation& output, const sql::Expr& call);

// Null if there is none of that name, or a WITH query hides it.
const TableInfo* find_table(Builder& builder, const sql::Name& name);
// The table's columns, each value reached through `column`.
Binding bind_table(const TableInfo& table, const std::function<ExprPtr(std::size_t)>& column);
// Sorts at the end of input, which there must be.
Result<void> add_sort(Builder& builder, Relation& relation, const sql::Query& query, const Exprs& keys);
// The output column that `ORDER BY 2` or `GROUP BY 2` means, if the expression is such a number.
Result<std::optional<std::size_t>> ordinal(const sql::Expr& syntax, std::size_t columns);

}  // namespace weir::plan
