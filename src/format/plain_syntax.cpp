// The formats that parse nothing: lines of text, and a whole file as bytes.
#include "data/encoding.h"
#include "format/record_syntax.h"
#include "format/scan.h"

namespace weir::format {
namespace {

class TextDecoder final : public RecordDecoder {
 public:
  std::uint32_t decode(std::string_view text, Rows& rows) override {
    const bool all_utf8 = is_utf8(text);
    std::uint32_t number = 0;
    for (; !text.empty(); ++number) {
      const std::string_view line = take_line(text);
      if (all_utf8 || is_utf8(line)) {
        const JsonMember only{"line", Value::text(line)};
        rows.add(number, {&only, 1}, only.value);
      } else {
        rows.reject(number, kNotUtf8, line);
      }
    }
    return number;
  }
};

class TextSyntax final : public RecordSyntax {
 public:
  std::unique_ptr<RecordDecoder> make_decoder() const override { return std::make_unique<TextDecoder>(); }
};

class BinaryDecoder final : public RecordDecoder {
 public:
  std::uint32_t decode(std::string_view text, Rows& rows) override {
    rows.add(0, Value::bytes(text));
    return 1;
  }
};

class BinarySyntax final : public RecordSyntax {
 public:
  std::size_t cut(std::string_view) const override { return 0; }
  bool has_lines() const override { return false; }
  std::unique_ptr<RecordDecoder> make_decoder() const override { return std::make_unique<BinaryDecoder>(); }
};

}  // namespace

std::unique_ptr<RecordSyntax> make_text_syntax() { return std::make_unique<TextSyntax>(); }
std::unique_ptr<RecordSyntax> make_binary_syntax() { return std::make_unique<BinarySyntax>(); }

std::string_view copy_padded(std::string_view text, Arena& arena) {
  char* copy = arena.allocate<char>(text.size() + 1 + kPadding);
  text.copy(copy, text.size());
  std::memset(copy + text.size(), '\n', 1 + kPadding);
  return {copy, text.size()};
}

}  // namespace weir::format
