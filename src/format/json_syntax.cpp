// JSON files: one value a line, or documents, which are objects spread over lines or gathered in an array.
#include <algorithm>

#include "data/encoding.h"
#include "format/json_records.h"
#include "format/record_syntax.h"
#include "format/scan.h"

namespace weir::format {
namespace {

void reject_invalid(std::uint32_t line, std::string_view text, Rows& rows) {
  rows.reject(line, is_utf8(text) ? explain_invalid_json(text) : std::string(kNotUtf8), text);
}

class JsonLinesDecoder final : public RecordDecoder {
 public:
  std::uint32_t decode(std::string_view text, Rows& rows) override {
    std::uint32_t number = 0;
    for (const char* at = text.begin(); at < text.end(); ++number) {
      const char* end = rows.wants_names() ? nullptr : records_.read_known(at, rows, rows.open());
      if (end != nullptr && (*end == '\n' || (*end == '\r' && *++end == '\n'))) {
        rows.commit(number);
      } else {
        end = find_in_line(at, '\n');
        decode_unknown(number, {at, end}, rows);
      }
      at = end + 1;
    }
    return number;
  }

 private:
  void decode_unknown(std::uint32_t number, std::string_view line, Rows& rows) {
    if (line.starts_with(kByteOrderMark))
      line.remove_prefix(kByteOrderMark.size());  // Files joined with cat.
    line = trim(line);
    if (!line.empty() && !records_.add_unknown(number, line, rows)) reject_invalid(number, line, rows);
  }

  JsonRecords records_;
};

constexpr std::string_view kBetweenDocuments = " \t\r\n,[]";

// The size of the document that `text` starts with; nothing if it has no end there.
std::optional<std::size_t> document_size(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      // No string holds a newline, so one that lacks its closing quote ends there.
      in_string = c != '"' && c != '\n';
      if (c == '\\') ++i;
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{') {
      ++depth;
    } else if (depth == 0 ? c == ',' || c == ']' || c == '\n' : c == '}' && --depth == 0) {
      return c == '}' ? i + 1 : i;
    }
  }
  return std::nullopt;
}

class JsonDocumentDecoder final : public RecordDecoder {
 public:
  std::uint32_t decode(std::string_view text, Rows& rows) override {
    std::uint32_t line = 0;
    const auto take = [&](std::size_t size) {
      const std::string_view taken = text.substr(0, size);
      text.remove_prefix(taken.size());
      line += static_cast<std::uint32_t>(std::count(taken.begin(), taken.end(), '\n'));
      return taken;
    };
    while (take(text.find_first_not_of(kBetweenDocuments)), !text.empty()) {
      const std::uint32_t first_line = line;
      const std::string_view document = take(document_size(text).value_or(text.size()));
      if (!records_.add(first_line, document, rows)) reject_invalid(first_line, document, rows);
    }
    return line;
  }

 private:
  JsonRecords records_;
};

class JsonSyntax final : public RecordSyntax {
 public:
  explicit JsonSyntax(bool named_json) : named_json_(named_json) {}

  Result<std::optional<std::size_t>> start(std::string_view head, Rest rest) override {
    head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
    const bool whole_line = head.find('\n') != std::string_view::npos;
    if (!whole_line && (rest == Rest::Unknown || rest == Rest::Ready)) return std::nullopt;
    documents_ = starts_documents(head);
    return 0;
  }

  std::size_t cut(std::string_view bytes) const override {
    if (!documents_) return RecordSyntax::cut(bytes);
    for (std::size_t end = 0;;) {
      const std::size_t start = std::min(bytes.find_first_not_of(kBetweenDocuments, end), bytes.size());
      const std::optional<std::size_t> size = document_size(bytes.substr(start));
      if (!size) return start;
      end = start + *size;
    }
  }

  bool has_lines() const override { return !documents_; }

  std::unique_ptr<RecordDecoder> make_decoder() const override {
    if (documents_) return std::make_unique<JsonDocumentDecoder>();
    return std::make_unique<JsonLinesDecoder>();
  }

 private:
  bool starts_documents(std::string_view head) const {
    const std::string_view first = trim(take_line(head));
    if (first.empty() || (first[0] != '[' && first[0] != '{')) return false;
    if (first.find_first_not_of("[{ ") == std::string_view::npos) return true;
    const bool array_of_objects = first[0] == '[' && trim(first.substr(1)).starts_with('{');
    if (array_of_objects && (named_json_ || !first.ends_with(']'))) return true;
    if (named_json_ && first == "[]") return true;
    // Otherwise a first line that is not whole is a damaged record, unless an indented one continues it.
    return first[0] == '{' && !document_size(first) && (head.starts_with(' ') || head.starts_with('\t'));
  }

  bool named_json_;
  bool documents_ = false;
};

}  // namespace

std::unique_ptr<RecordSyntax> make_json_syntax(const Settings& settings) {
  return std::make_unique<JsonSyntax>(settings.extension == "json");
}

}  // namespace weir::format
