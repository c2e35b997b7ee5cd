// Regular expressions and LIKE. Finding one match takes time linear in the text.
#include <re2/re2.h>

#include <algorithm>
#include <array>

#include "data/encoding.h"
#include "expr/json_builder.h"
#include "expr/scalar.h"
#include "expr/utf8.h"

namespace weir::expr {
namespace {

using Text = std::string_view;
using Groups = std::array<re2::StringPiece, 10>;

constexpr std::int64_t kMaxRegexMemory = 2 << 20;

// A function's last, optional argument, which is compiled into its pattern.
using Flags = std::optional<FixedText>;
Text flags_of(const Expr& call, std::size_t index) {
  const Value flags = index < call.args.size() ? call.args[index]->constant.get() : Value();
  return flags.is(Type::Text) ? flags.as_text() : "";
}

struct Regex {
  static Result<Regex> with_flags(Text pattern, Text flags) {
    Regex regex;
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(kMaxRegexMemory);
    for (const char flag : flags) {
      if (flag == 'c' || flag == 'i')
        options.set_case_sensitive(flag == 'c');
      else if (flag == 's' || flag == 'm' || flag == 'n' || flag == 'p')
        options.set_dot_nl(flag == 's');
      else if (flag == 'l')
        options.set_literal(true);
      else if (flag == 'g')
        regex.global = true;
      else
        return fail("'{}' are not options of a regular expression: use c, i, l, s or g", excerpt(flags));
    }
    regex.program = std::make_unique<RE2>(pattern, options);
    if (!regex.program->ok()) return fail("bad regular expression: {}", excerpt(regex.program->error()));
    return regex;
  }

  std::uint64_t cost() const { return program->ProgramSize(); }
  bool has_group(std::int64_t group) const {
    return group >= 0 && group <= std::min(9, program->NumberOfCapturingGroups());
  }

  // Calls `visit` with each match's groups, up to `last_group`, until it gives false.
  template <typename Visit>
  void for_each_match(Text text, std::int64_t last_group, Visit visit) const {
    Groups groups;
    for (std::size_t from = 0; program->Match(text, from, text.size(), RE2::UNANCHORED, groups.data(),
                                              static_cast<int>(last_group) + 1);) {
      from = groups[0].end() - text.data();
      if (!visit(groups) || (groups[0].empty() && from == text.size())) return;
      if (groups[0].empty()) from += first_characters(text.substr(from), 1).size();
    }
  }

  std::unique_ptr<RE2> program;
  bool global = false;
};

template <std::size_t kFlagsArgument>
struct RegexWithFlagsAt : Regex {
  static Result<RegexWithFlagsAt> compile(Text pattern, const Expr& call) {
    return RegexWithFlagsAt{WEIR_TRY(with_flags(pattern, flags_of(call, kFlagsArgument)))};
  }
};

// \C can match half of a character.
Value matched(re2::StringPiece piece) { return text_or_bytes({piece.data(), piece.size()}); }

Value extract(Evaluation& evaluation, Text text, const RegexWithFlagsAt<3>& regex,
              std::optional<std::int64_t> number, Flags) {
  const std::int64_t group = number.value_or(0);
  if (!regex.has_group(group)) return evaluation.unusable();
  Value found = Value::text("");
  regex.for_each_match(text, group, [&](const Groups& groups) {
    if (!groups[group].empty()) found = matched(groups[group]);
    return false;
  });
  return found;
}

Value extract_all(Evaluation& evaluation, Text text, const RegexWithFlagsAt<3>& regex,
                  std::optional<std::int64_t> number, Flags) {
  const std::int64_t group = number.value_or(0);
  if (!regex.has_group(group)) return evaluation.unusable();
  JsonBuilder all = JsonBuilder::array(evaluation);
  regex.for_each_match(text, group, [&](const Groups& groups) {
    all.add(groups[group].data() == nullptr ? Value() : matched(groups[group]));
    return all.has_room();
  });
  return all.finish();
}

Value replace(Evaluation& evaluation, Text text, const RegexWithFlagsAt<3>& regex, Text replacement, Flags) {
  const int last_group = RE2::MaxSubmatch(replacement);
  if (!regex.has_group(last_group)) return evaluation.unusable();
  std::string& out = Evaluation::buffer();
  const char* copied = text.data();
  const std::size_t references = std::ranges::count(replacement, '\\');
  bool first = true, usable = true;
  regex.for_each_match(text, last_group, [&](const Groups& groups) {
    if (!std::exchange(first, false) && groups[0].empty() && groups[0].data() == copied) return true;
    out.append(copied, groups[0].data());
    copied = groups[0].end();
    usable = evaluation.fits(out.size() + groups[0].size() * references) &&
             regex.program->Rewrite(&out, replacement, groups.data(), last_group + 1);
    return regex.global && usable;
  });
  out.append(copied, text.data() + text.size());
  return usable && is_utf8(out) ? evaluation.text(out) : evaluation.unusable();
}

Value split(Evaluation& evaluation, Text text, const RegexWithFlagsAt<2>& regex, Flags) {
  JsonBuilder parts = JsonBuilder::array(evaluation);
  const char *start = text.data(), *end = text.data() + text.size();
  regex.for_each_match(text, 0, [&](const Groups& groups) {
    if (groups[0].empty() && (groups[0].data() == start || groups[0].data() == end)) return true;
    parts.add(text_or_bytes({start, groups[0].data()}));
    start = groups[0].end();
    return parts.has_room();
  });
  parts.add(text_or_bytes({start, end}));
  return parts.finish();
}

// Literal pieces between %s are searched for directly. With _ or without regard to case it takes a Regex.
template <bool kIgnoresCase>
struct LikePattern {
  static Result<LikePattern> compile(Text pattern, const Expr& call) {
    const Text escape = flags_of(call, 2);
    if (count_characters(escape) > 1) return fail("ESCAPE takes one character");
    LikePattern like{.pieces = {""}};
    std::string regex;
    bool needs_regex = kIgnoresCase;
    for (; !pattern.empty(); pattern = skip_characters(pattern, 1)) {
      const bool escaped = !escape.empty() && pattern.starts_with(escape);
      if (escaped) pattern.remove_prefix(escape.size());
      if (pattern.empty()) return fail("a LIKE pattern cannot end with its ESCAPE character");
      const Text character = first_characters(pattern, 1);
      if (character == "%" && !escaped) {
        like.pieces.emplace_back();
        regex += ".*";
      } else if (character == "_" && !escaped) {
        needs_regex = true;
        regex += '.';
      } else {
        like.pieces.back() += character;
        regex += RE2::QuoteMeta(character);
      }
    }
    if (needs_regex) like.regex = WEIR_TRY(Regex::with_flags(regex, kIgnoresCase ? "si" : "s"));
    return like;
  }

  std::uint64_t cost() const { return regex.program ? regex.cost() : pieces.size(); }

  bool matches(Text text) const {
    if (regex.program) return RE2::FullMatch(text, *regex.program);
    if (pieces.size() == 1) return text == pieces[0];
    if (!text.starts_with(pieces.front())) return false;
    std::size_t at = pieces.front().size();
    for (std::size_t i = 1; i + 1 < pieces.size(); ++i) {
      at = find_text(text, pieces[i], at);
      if (at == Text::npos) return false;
      at += pieces[i].size();
    }
    return text.substr(at).ends_with(pieces.back());
  }

  std::vector<std::string> pieces;
  Regex regex;
};

template <bool kIgnoresCase>
bool like(Text text, const LikePattern<kIgnoresCase>& pattern, Flags) {
  return pattern.matches(text);
}

}  // namespace

void add_pattern_functions(Library& library) {
  library.add<like<false>>("like");
  library.add<like<true>>("ilike");
  library.add("regexp_matches", [](Text text, const RegexWithFlagsAt<2>& regex, Flags) {
    return RE2::PartialMatch(text, *regex.program);
  });
  library.add("regexp_full_match", [](Text text, const RegexWithFlagsAt<2>& regex, Flags) {
    return RE2::FullMatch(text, *regex.program);
  });
  library.add<extract>("regexp_extract");
  library.add<extract_all>("regexp_extract_all", kQuadraticCost);
  library.add<replace>("regexp_replace", kQuadraticCost);
  library.add<split>("regexp_split_to_array string_split_regex str_split_regex", kQuadraticCost);
}

}  // namespace weir::expr
