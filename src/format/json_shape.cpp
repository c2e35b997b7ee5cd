#include "format/json_shape.h"

#include <algorithm>

#include "data/encoding.h"
#include "data/json_cursor.h"
#include "format/indexed_container.h"
#include "format/scan.h"

namespace weir::format {
namespace {

// A shape may take memory in proportion to the plan that reads it.
constexpr std::size_t kMostSteps = 512, kMoreStepsPerField = 32;
constexpr std::size_t kLargestLearntBytes = 64 << 10;

// The scanners take padded text and give the end of what they read, or null to leave it to the full parser.

[[gnu::noinline]] const char* scan_unusual_string(const char* quote, Value& out, Arena& arena) {
  bool escaped = false;
  const char* at = quote + 1;
  for (; *at != '"'; ++at) {
    if (*at == '\\') {
      escaped = true;
      ++at;
    }
    if (static_cast<unsigned char>(*at) < 0x20) return nullptr;
  }
  out = Value::text({quote + 1, at});
  if (escaped) out = parse_json({quote, at + 1}, arena).value_or(Value());
  return (escaped ? !out.is_null() : is_utf8(out.as_text())) ? at + 1 : nullptr;
}

[[gnu::always_inline]] inline const char* scan_string(const char* quote, Value& out, Arena& arena) {
  for (const char* at = quote + 1;; at += 8) {
    const std::uint64_t word = load_word(at);
    const std::uint64_t marks =
        mark_equal(word, '"') | mark_equal(word, '\\') | mark_below(word, 0x20) | (word & kHighBits);
    if (marks == 0) continue;
    at += first_marked(marks);
    if (*at != '"') return scan_unusual_string(quote, out, arena);
    out = Value::text({quote + 1, at});
    return at + 1;
  }
}

const char* scan_container(const char* start, int depth, Value& out, Arena& arena);

inline const char* scan_word(const char* at, std::string_view word, Value meaning, Value& out) {
  out = meaning;
  return std::memcmp(at, word.data(), word.size()) == 0 ? at + word.size() : nullptr;
}

[[gnu::always_inline]] inline const char* scan_value(const char* at, int depth, Value& out, Arena& arena) {
  if (*at == '"') return scan_string(at, out, arena);
  if (*at <= '9') return scan_number(at, '.', out);
  if (*at == 't') return scan_word(at, "true", Value::boolean(true), out);
  if (*at == 'f') return scan_word(at, "false", Value::boolean(false), out);
  if (*at == 'n') return scan_word(at, "null", Value(), out);
  return scan_container(at, depth, out, arena);
}

const char* skip_spaces(const char* at) {
  while (*at == ' ') ++at;
  return at;
}

const char* scan_member(const char* at, bool named, int depth, Arena& arena) {
  Value unused;
  if (named) {
    if (*at != '"' || (at = scan_string(at, unused, arena)) == nullptr || *at != ':') return nullptr;
    at = skip_spaces(at + 1);
  }
  return scan_value(at, depth, unused, arena);
}

[[gnu::noinline]] const char* scan_container(const char* start, int depth, Value& out, Arena& arena) {
  if ((*start != '{' && *start != '[') || depth >= kMaxJsonDepth) return nullptr;
  const char close = *start == '{' ? '}' : ']';
  const char* at = skip_spaces(start + 1);
  for (bool more = *at != close; more;) {
    at = scan_member(at, close == '}', depth + 1, arena);
    if (at == nullptr) return nullptr;
    at = skip_spaces(at);
    more = *at == ',';
    if (more) at = skip_spaces(at + 1);
  }
  if (*at != close) return nullptr;
  out = Value::json({start, at + 1});
  return at + 1;
}

// The paths of `fields` lead to the value in `depth` steps.
[[gnu::noinline]] void share_value(Value value, std::span<const std::uint32_t> fields, std::size_t depth,
                                   const Rows& rows, std::size_t row) {
  Arena& arena = rows.arena();
  std::optional<IndexedContainer> index;
  if (fields.size() > kMostNamesSearched && value.is(Type::Json)) index = IndexedContainer::of(value, arena);
  for (const std::uint32_t field : fields) {
    const Path& path = rows.fields()[field].path;
    rows.columns()[field][row] =
        index && path.size() > depth ? index->follow(path, depth, arena) : follow(value, path, depth, arena);
  }
}

}  // namespace

class JsonShape::Learner {
 public:
  Learner(std::string_view object, const std::vector<Field>& fields, Arena& arena)
      : object_(object), fields_(fields), arena_(arena), covered_(object.data()) {}

  JsonShape learn() {
    std::vector<std::uint32_t> named;
    for (std::uint32_t i = 0; i < fields_.size(); ++i)
      (fields_[i].path.empty() ? shape_.whole_ : named).push_back(i);
    learn_object(object_, named, 0);
    cover_up_to(object_.end());
    return std::move(shape_);
  }

 private:
  struct Member {
    std::string_view name;
    std::string_view token;
    std::vector<std::uint32_t> readers;
  };

  // The paths of `readers` lead to this object in `depth` steps.
  void learn_object(std::string_view object, const std::vector<std::uint32_t>& readers, std::size_t depth) {
    std::vector<Member> members;
    for (JsonCursor cursor(object); cursor.next();) members.push_back({cursor.name(arena_), cursor.token()});
    const NameIndex names(members, [](const Member& each) { return each.name; });
    for (const std::uint32_t field : readers) {
      const auto found = names.find(fields_[field].path[depth]);
      (found ? members[*found].readers : shape_.absent_).push_back(field);
    }
    const auto goes_deeper = [&](std::uint32_t field) { return fields_[field].path.size() > depth + 1; };
    for (const Member& member : members) {
      if (member.token[0] == '{' && std::ranges::all_of(member.readers, goes_deeper)) {
        learn_object(member.token, member.readers, depth + 1);
      } else {
        learn_value(member, depth + 1);
      }
    }
  }

  void learn_value(const Member& member, std::size_t depth) {
    cover_up_to(member.token.begin());
    covered_ = member.token.end();
    Step& step = shape_.steps_.back();
    step.depth = static_cast<std::uint8_t>(depth);
    if (member.readers.empty()) {
      step.then = Then::SkipValue;
    } else if (member.readers.size() == 1 && fields_[member.readers[0]].path.size() == depth) {
      step.then = Then::StoreValue;
      step.first = member.readers[0];
    } else {
      step.then = Then::ShareValue;
      step.first = static_cast<std::uint32_t>(shape_.sharers_.size());
      shape_.sharers_.insert(shape_.sharers_.end(), member.readers.begin(), member.readers.end());
      step.last = static_cast<std::uint32_t>(shape_.sharers_.size());
    }
  }

  void cover_up_to(const char* end) {
    while (covered_ < end) {
      Step& step = shape_.steps_.emplace_back();
      step.size = static_cast<std::uint8_t>(std::min<std::size_t>(end - covered_, sizeof step.bytes));
      std::memcpy(step.bytes, covered_, step.size);
      std::memset(step.mask, 0xff, step.size);
      covered_ += step.size;
    }
  }

  std::string_view object_;
  const std::vector<Field>& fields_;
  Arena& arena_;
  const char* covered_;
  JsonShape shape_;
};

std::optional<JsonShape> JsonShape::learn(std::string_view object, const std::vector<Field>& fields,
                                          Arena& arena) {
  if (object.size() > kLargestLearntBytes) return std::nullopt;
  JsonShape shape = Learner(object, fields, arena).learn();
  if (shape.steps_.size() > kMostSteps + kMoreStepsPerField * fields.size()) return std::nullopt;
  shape.steps_.shrink_to_fit();
  return shape;
}

const char* JsonShape::read(const char* at, const Rows& rows, std::size_t row) const {
  const char* start = at;
  Value* const* columns = rows.columns();
  Arena& arena = rows.arena();
  for (const Step& step : steps_) {
    if ((((load_word(at) & step.mask[0]) ^ step.bytes[0]) |
         ((load_word(at + 8) & step.mask[1]) ^ step.bytes[1])) != 0) {
      return nullptr;
    }
    at += step.size;
    if (step.then == Then::Continue) continue;
    if (step.then == Then::StoreValue) {
      at = scan_value(at, step.depth, columns[step.first][row], arena);
      if (at == nullptr) return nullptr;
      continue;
    }
    Value value;
    at = scan_value(at, step.depth, value, arena);
    if (at == nullptr) return nullptr;
    share_value(value, std::span(sharers_).subspan(step.first, step.last - step.first), step.depth, rows,
                row);
  }
  for (const std::uint32_t field : absent_) columns[field][row] = Value::missing();
  for (const std::uint32_t field : whole_) columns[field][row] = Value::json({start, at});
  return at;
}

}  // namespace weir::format
