#include "data/convert.h"
#include "expr/function.h"

namespace weir::expr {
namespace {

void append_quoted(std::string& out, std::string_view text) {
  out += '\'';
  for (const char c : text) out.append(c == '\'' ? 2 : 1, c);
  out += '\'';
}

void append_constant(std::string& out, Value value) {
  std::string text;
  append_text(text, value);
  switch (value.type()) {
    case Type::Null: out += "NULL"; return;
    case Type::Time: out += "TIMESTAMP "; break;
    case Type::Interval: out += "INTERVAL "; break;
    case Type::Bytes: out += "BLOB "; break;
    case Type::Json: out += "JSON "; break;
    case Type::Text: break;
    default: out += text; return;
  }
  append_quoted(out, text);
}

// The word between the arguments, if the call is written that way.
std::string_view infix_word(const Expr& expr) {
  const std::string_view name = function_name(expr);
  if (name == "and") return "AND";
  if (name == "or") return "OR";
  const bool symbol = !name.empty() && (name[0] < 'a' || name[0] > 'z') && name != "." && name != "[]";
  return symbol && expr.args.size() > 1 ? name : std::string_view();
}

class Printer {
 public:
  explicit Printer(const std::function<std::string(ColumnId)>& column_name) : column_name_(column_name) {}

  void print(const Expr& expr) {
    if (expr.kind == Expr::Kind::Constant)
      append_constant(out, expr.constant.get());
    else if (expr.kind == Expr::Kind::Column)
      out += column_name_(expr.column);
    else if (const std::string_view word = infix_word(expr); !word.empty())
      print_infix(expr, word);
    else
      print_call(function_name(expr), expr.args);
  }

  std::string out;

 private:
  void print_operand(const Expr& expr) {
    const std::string_view name = function_name(expr);
    const bool loose = !infix_word(expr).empty() || name == "in" || name == "not" || name == "is_null" ||
                       name == "is_not_null";
    if (loose) out += '(';
    print(expr);
    if (loose) out += ')';
  }

  void print_infix(const Expr& expr, std::string_view word) {
    for (const ExprPtr& arg : expr.args) {
      if (&arg != &expr.args.front()) out += fmt::format(" {} ", word);
      print_operand(*arg);
    }
  }

  void print_list(std::span<const ExprPtr> items, std::string_view open, std::string_view close) {
    out += open;
    for (const ExprPtr& item : items) {
      if (&item != &items.front()) out += ", ";
      print(*item);
    }
    out += close;
  }

  void print_case(std::span<const ExprPtr> args) {
    out += "CASE";
    for (std::size_t i = 0; i < args.size(); ++i) {
      out += i % 2 == 1 ? " THEN " : i + 1 == args.size() ? " ELSE " : " WHEN ";
      print(*args[i]);
    }
    out += " END";
  }

  void print_call(std::string_view name, std::span<const ExprPtr> args) {
    if (name == "case") return print_case(args);
    if (name == "not" || name == "negate") {
      out += name == "not" ? "NOT " : "- ";
      return print_operand(*args[0]);
    }
    if (name != "in" && name != "[]" && name != "." && name != "is_null" && name != "is_not_null") {
      out += name;
      return print_list(args, "(", ")");
    }
    print_operand(*args[0]);
    if (name == "in")
      print_list(args.subspan(1), " IN (", ")");
    else if (name == "[]")
      print_list(args.subspan(1), "[", "]");
    else if (name == ".")
      append_text(out += '.', args[1]->constant.get());
    else
      out += name == "is_null" ? " IS NULL" : " IS NOT NULL";
  }

  const std::function<std::string(ColumnId)>& column_name_;
};

}  // namespace

std::string to_sql(const Expr& expr, const std::function<std::string(ColumnId)>& column_name) {
  Printer printer(column_name);
  printer.print(expr);
  return std::move(printer.out);
}

}  // namespace weir::expr
