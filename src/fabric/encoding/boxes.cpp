#include "fabric/encoding/boxes.h"

#include <cmath>

#include "base/text.h"

namespace weir::fabric {
namespace {

using Boxes = std::vector<Box>;
using expr::Expr;

constexpr std::size_t kMaxBoxes = 32;

Boxes everywhere() { return {Box{}}; }

bool same_field(const Path& a, const Path& b) {
  return std::ranges::equal(a, b, [](const PathStep& x, const PathStep& y) {
    return x.index == y.index &&
           (x.exact && y.exact ? x.name == y.name : equals_ignoring_case(x.name, y.name));
  });
}

// Too many become the one box around them all.
Boxes limited(Boxes boxes) {
  if (boxes.size() <= kMaxBoxes) return boxes;
  Box hull = boxes[0];
  for (const Box& box : boxes) {
    for (std::size_t d = 0; d < kMaxAttributes; ++d)
      hull[d] = {std::min(hull[d].low, box[d].low), std::max(hull[d].high, box[d].high)};
  }
  return {hull};
}

Boxes either(Boxes a, const Boxes& b) {
  a.insert(a.end(), b.begin(), b.end());
  return limited(std::move(a));
}

Boxes both(const Boxes& a, const Boxes& b) {
  Boxes common;
  for (const Box& x : a) {
    for (Box y : b) {
      for (std::size_t d = 0; d < kMaxAttributes; ++d)
        y[d] = {std::max(x[d].low, y[d].low), std::min(x[d].high, y[d].high)};
      if (std::ranges::all_of(y, [](Interval side) { return side.low <= side.high; })) common.push_back(y);
    }
  }
  return limited(std::move(common));
}

// Below 2^53 a double holds the constant exactly, and rounding the event's number cannot cross it.
std::optional<double> number_in(const Expr& term) {
  const Value value = term.constant.get();
  return value.is_number() && std::abs(value.as_number()) < 0x1p53 ? std::optional(value.as_number())
                                                                   : std::nullopt;
}

Boxes slab(std::size_t dimension, Interval side) {
  Box box;
  box[dimension] = side;
  return {box};
}

class Finder {
 public:
  Finder(const match::ContentFilter& filter, std::span<const Path> attributes) {
    for (const match::Attribute& read : filter.attributes) {
      std::optional<std::size_t>& dimension = dimensions_.emplace_back();
      for (std::size_t d = 0; d < attributes.size() && !dimension; ++d)
        if (read.kind == match::Attribute::Kind::Field && same_field(read.path, attributes[d])) dimension = d;
    }
  }

  // Where the term can have this truth value.
  Boxes where(const Expr& term, bool truth) const {
    const std::string_view name = function_name(term);
    if (term.kind == Expr::Kind::Constant && term.constant.get().is(Type::Bool))
      return term.constant.get().as_bool() == truth ? everywhere() : Boxes{};
    if (name == "not") return where(*term.args[0], !truth);
    if (name == "and" || name == "or") {
      const bool needs_all = (name == "and") == truth;
      Boxes boxes = needs_all ? everywhere() : Boxes{};
      for (const expr::ExprPtr& part : term.args)
        boxes = needs_all ? both(boxes, where(*part, truth)) : either(std::move(boxes), where(*part, truth));
      return boxes;
    }
    if (term.args.size() < 2 || term.args[0]->kind != Expr::Kind::Column) return everywhere();
    const std::optional<std::size_t> dimension = dimensions_[term.args[0]->column];
    if (!dimension) return everywhere();
    if (name == "in" && truth) return listed(term, *dimension);
    const std::optional<double> bound = number_in(*term.args[1]);
    return bound ? compared(name, truth, *dimension, *bound) : everywhere();
  }

 private:
  static Boxes listed(const Expr& term, std::size_t dimension) {
    Boxes boxes;
    for (const expr::ExprPtr& item : std::span(term.args).subspan(1)) {
      const std::optional<double> value = number_in(*item);
      if (!value) return everywhere();
      boxes = either(std::move(boxes), slab(dimension, {*value, *value}));
    }
    return boxes;
  }

  static Boxes compared(std::string_view name, bool truth, std::size_t dimension, double bound) {
    if (name == (truth ? "=" : "<>")) return slab(dimension, {bound, bound});
    if (name == (truth ? ">=" : "<")) return slab(dimension, {.low = bound});
    if (name == (truth ? "<=" : ">")) return slab(dimension, {.high = bound});
    if (name == (truth ? ">" : "<=")) return slab(dimension, {.low = std::nextafter(bound, INFINITY)});
    if (name == (truth ? "<" : ">=")) return slab(dimension, {.high = std::nextafter(bound, -INFINITY)});
    return everywhere();
  }

  std::vector<std::optional<std::size_t>> dimensions_;  // By the filter's column.
};

}  // namespace

std::vector<Box> boxes_around(const match::ContentFilter& filter, std::span<const Path> attributes) {
  return Finder(filter, attributes).where(*filter.condition, true);
}

}  // namespace weir::fabric
