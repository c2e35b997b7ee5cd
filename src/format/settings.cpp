#include "format/settings.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "data/convert.h"
#include "data/encoding.h"
#include "format/transcoder.h"

namespace weir::format {
namespace {

std::span<const std::string> syntax_names() {
  static const std::string kNames[] = {"json", "csv", "text", "influx", "sparkplug", "binary"};
  return kNames;
}

std::string extension_of(std::string_view path) {
  std::string name = to_lower(path.substr(path.rfind('/') + 1));
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? "" : name.substr(dot + 1);
}

bool is_csv_option(const Option& option) {
  return option.name == "delimiter" || option.name == "decimal" || option.name == "header" ||
         option.name == "null";
}

std::string text_of(const Option& option) {
  std::string text;
  append_text(text, option.value.get());
  return text;
}

Result<Syntax> stated_syntax(const Option& option) {
  const std::string name = to_lower(text_of(option));
  if (name == "jsonl") return Syntax::Json;
  if (name == "tsv") return Syntax::Csv;
  const auto names = syntax_names();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<Syntax>(found - names.begin());
  return fail_at(
      option.span,
      fmt::format("unknown format '{}': use json, csv, text, influx, sparkplug or binary", excerpt(name)),
      suggest(name, names));
}

Result<Syntax> choose_syntax(std::span<const Option> options, std::string_view path) {
  const auto stated = std::ranges::find(options, "format", &Option::name);
  if (stated != options.end()) {
    const Syntax syntax = WEIR_TRY(stated_syntax(*stated));
    if (syntax != Syntax::Sparkplug || path.empty()) return syntax;
    return fail_at(stated->span, "Sparkplug needs each message's topic, so it cannot be read from a file",
                   "read topic('spBv1.0/#', format => 'sparkplug') and give a capture to --replay");
  }
  if (std::ranges::count(options, "layout", &Option::name) != 0) return Syntax::Binary;
  const std::string extension = extension_of(path);
  if (extension == "json" || extension == "jsonl" || extension == "ndjson") return Syntax::Json;
  if (extension == "csv" || extension == "tsv" || std::ranges::any_of(options, is_csv_option))
    return Syntax::Csv;
  if (extension == "txt" || extension == "log") return Syntax::Text;
  if (extension == "lp") return Syntax::Influx;
  if (path.empty() || path == "-" || path.starts_with("/dev/")) return Syntax::Json;
  return Failure(Error{fmt::format("the name '{}' does not tell its format", excerpt(path, 200)),
                       std::nullopt,
                       "add format => 'csv', 'json', 'text', 'influx' or 'binary' to file(...)"});
}

Result<void> set_delimiter(Settings& settings, const Option& option) {
  std::string text = text_of(option);
  if (text == "\\t" || equals_ignoring_case(text, "tab")) text = "\t";
  const auto c = static_cast<unsigned char>(text.size() == 1 ? text[0] : 0);
  if (c == 0 || c >= 0x80 || std::isalnum(c) != 0 || text.find_first_of("\"\r\n.-+") != std::string::npos) {
    return fail_at(option.span, "delimiter must be one character, such as ',', ';', '|' or '\\t'");
  }
  settings.delimiter = text[0];
  return {};
}

Result<void> set_header(Settings& settings, const Option& option) {
  const Value value = option.value.get();
  if (!value.is(Type::Bool) && (!value.is(Type::Text) || trim(value.as_text()).empty())) {
    return fail_at(option.span,
                   "header must be true, false, or the columns' names, such as 'ts,device,temp'");
  }
  settings.has_header = value.is_true();
  if (value.is(Type::Text)) settings.names = value.as_text();
  return {};
}

Result<void> set_encoding(Settings& settings, const Option& option) {
  const std::string name = to_lower(text_of(option));
  if (name == "utf-8" || name == "utf8") return {};
  settings.encoding = name == "latin-1" ? "latin1" : name;
  if (Transcoder::knows(settings.encoding)) return {};
  return fail_at(option.span, fmt::format("unknown encoding '{}'", excerpt(name)),
                 "usual ones are 'windows-1252', 'latin-1' and 'utf-16'; `iconv -l` lists them all");
}

Result<void> set_layout(Settings& settings, const Option& option) {
  Result<BinaryLayout> layout = parse_binary_layout(text_of(option));
  if (!layout) {
    return fail_at(option.span, layout.error().message,
                   "a layout lists the fields in order, as in 'sensor u16, skip 2, temp i16le * 0.1'");
  }
  settings.layout = std::move(*layout);
  return {};
}

Result<void> apply(Settings& settings, const Option& option) {
  const Value value = option.value.get();
  const bool has_lines = settings.syntax != Syntax::Sparkplug && settings.syntax != Syntax::Binary;
  if ((is_csv_option(option) && settings.syntax != Syntax::Csv) ||
      (option.name == "layout" && settings.syntax != Syntax::Binary) ||
      ((option.name == "skip" || option.name == "encoding") && !has_lines)) {
    return fail_at(option.span,
                   fmt::format("the format {} has no option {}",
                               syntax_names()[static_cast<std::size_t>(settings.syntax)], option.name));
  }
  if (option.name == "delimiter") return set_delimiter(settings, option);
  if (option.name == "header") return set_header(settings, option);
  if (option.name == "encoding") return set_encoding(settings, option);
  if (option.name == "layout") return set_layout(settings, option);
  if (option.name == "null") settings.null_text = text_of(option);
  if (option.name == "decimal") {
    const std::string text = text_of(option);
    if (text != "." && text != ",") return fail_at(option.span, "decimal must be '.' or ','");
    settings.decimal = text[0];
  }
  if (option.name == "skip") {
    if (!value.is(Type::Int) || value.as_int() < 0)
      return fail_at(option.span, "skip must be a number of lines");
    settings.skip = static_cast<std::uint64_t>(value.as_int());
  }
  return {};
}

}  // namespace

std::span<const std::string> option_names() {
  static const std::string kNames[] = {"format", "delimiter", "decimal",  "skip",
                                       "header", "null",      "encoding", "layout"};
  return kNames;
}

Result<std::shared_ptr<const Settings>> parse_settings(std::span<const Option> options,
                                                       std::string_view path) {
  Settings settings;
  settings.syntax = WEIR_TRY(choose_syntax(options, path));
  settings.extension = extension_of(path);
  for (const Option& option : options) WEIR_TRY(apply(settings, option));
  return std::make_shared<const Settings>(std::move(settings));
}

}  // namespace weir::format
