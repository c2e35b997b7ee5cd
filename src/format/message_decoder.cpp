#include "data/encoding.h"
#include "format/binary_records.h"
#include "format/csv_layout.h"
#include "format/json_records.h"
#include "format/sparkplug.h"
#include "format/transcoder.h"

namespace weir::format {
namespace {

// The formats in which no message depends on another.
class PayloadDecoder final : public MessageDecoder {
 public:
  PayloadDecoder(std::shared_ptr<const Settings> settings, std::vector<Field> fields)
      : settings_(std::move(settings)), fields_(std::move(fields)) {
    if (!settings_->encoding.empty()) transcoder_ = std::make_unique<Transcoder>(settings_->encoding);
    if (settings_->syntax == Syntax::Influx) lines_ = make_influx_syntax()->make_decoder();
    if (settings_->layout) binary_ = std::make_unique<BinaryRecords>(*settings_->layout, fields_);
  }

  void decode(std::span<const Payload> messages, Arena& arena, Decoded& out) override {
    Rows rows(fields_, messages.size(), arena, out);
    for (std::uint32_t index = 0; index < messages.size(); ++index) {
      const std::string_view bytes = messages[index].bytes;
      if (binary_) {
        binary_->add(index, bytes, rows);
      } else if (settings_->syntax == Syntax::Binary) {
        rows.add(index, Value::bytes(bytes));
      } else if (const std::string_view text = text_of(bytes, arena); settings_->syntax == Syntax::Json) {
        decode_json(index, text, rows);
      } else if (settings_->syntax == Syntax::Text) {
        rows.add(index, text_or_bytes(text));
      } else {
        decode_lines(index, text, rows, out);
      }
    }
  }

 private:
  std::string_view text_of(std::string_view bytes, Arena& arena) {
    if (transcoder_) {
      std::string converted;
      transcoder_->convert(bytes, converted);
      transcoder_->finish(converted);
      bytes = arena.copy(converted);
    }
    if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
    for (std::uint64_t line = 0; line < settings_->skip && !bytes.empty(); ++line) take_line(bytes);
    return bytes;
  }

  void decode_json(std::uint32_t index, std::string_view text, Rows& rows) {
    if (text.empty()) return rows.add_empty(index);
    if (json_.add(index, text, rows)) return;
    // Firmware often sends the NUL that ends a C string.
    if (text.back() == '\0' && json_.add(index, text.substr(0, text.size() - 1), rows)) return;
    if (!trim(text).starts_with('{')) return rows.add(index, text_or_bytes(text));
    rows.reject(index, is_utf8(text) ? explain_invalid_json(text) : std::string(kNotUtf8), text);
  }

  void decode_lines(std::uint32_t index, std::string_view text, Rows& rows, Decoded& out) {
    if (settings_->syntax == Syntax::Csv) {
      const Result<std::size_t> start = prepare_for_csv(text);
      if (!start) return rows.reject(index, start.error().message, text);
      text.remove_prefix(*start);
    }
    const std::size_t first_row = out.rows;
    const std::size_t first_unparsable = out.unparsable.size();
    lines_->decode(copy_padded(text, rows.arena()), rows);
    std::fill(out.records + first_row, out.records + out.rows, index);
    for (std::size_t i = first_unparsable; i < out.unparsable.size(); ++i) out.unparsable[i].record = index;
  }

  // Gives where the rows start. Each message is judged by itself, so none can change how another is read.
  Result<std::size_t> prepare_for_csv(std::string_view text) {
    if (settings_->has_header && !trim(text).empty() && trim(text).find('\n') == std::string_view::npos) {
      return fail("a CSV message needs a header line above its rows, or the option header => 'a,b,c'");
    }
    CsvLayout layout = *WEIR_TRY(find_csv_layout(text, RecordSyntax::Rest::None, *settings_, fields_));
    const std::size_t start = layout.header_end;
    lines_ = make_csv_decoder(std::move(layout), fields_);
    return start;
  }

  std::shared_ptr<const Settings> settings_;
  std::vector<Field> fields_;
  JsonRecords json_;
  std::unique_ptr<Transcoder> transcoder_;
  std::unique_ptr<RecordDecoder> lines_;
  std::unique_ptr<BinaryRecords> binary_;
};

}  // namespace

std::unique_ptr<MessageDecoder> make_message_decoder(std::shared_ptr<const Settings> settings,
                                                     std::vector<Field> fields) {
  if (settings->syntax == Syntax::Sparkplug) return make_sparkplug_decoder(std::move(fields));
  return std::make_unique<PayloadDecoder>(std::move(settings), std::move(fields));
}

}  // namespace weir::format
