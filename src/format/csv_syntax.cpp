#include <algorithm>

#include "format/csv_layout.h"
#include "format/csv_record.h"

namespace weir::format {
namespace {

class CsvSyntax final : public RecordSyntax {
 public:
  CsvSyntax(std::shared_ptr<const Settings> settings, Fields fields)
      : settings_(std::move(settings)), fields_(std::move(fields)) {}

  Result<std::optional<std::size_t>> start(std::string_view head, Rest rest) override {
    std::optional<CsvLayout> layout = WEIR_TRY(find_csv_layout(head, rest, *settings_, *fields_));
    if (!layout) return std::nullopt;
    layout_ = std::move(*layout);
    return layout_.header_end;
  }

  std::size_t cut(std::string_view bytes) const override {
    return whole_csv_records(bytes, layout_.delimiter);
  }
  std::string doubt_first() const override { return layout_.doubt; }

  std::string doubt_last(std::string_view line) const override {
    Arena arena;
    std::vector<std::string_view> cells;
    split_csv_record(line, layout_.delimiter, arena, cells);
    const auto label = std::ranges::find_if(cells, [](std::string_view cell) { return !cell.empty(); });
    for (const std::string_view word : {"total", "totals", "total:", "grand total", "sum"}) {
      if (label == cells.end() || !equals_ignoring_case(*label, word)) continue;
      return fmt::format(
          "the last row starts with '{}': if it is a totals row, remove it or leave it out with WHERE",
          *label);
    }
    return {};
  }

  std::unique_ptr<RecordDecoder> make_decoder() const override { return make_csv_decoder(layout_, *fields_); }

 private:
  std::shared_ptr<const Settings> settings_;
  Fields fields_;
  CsvLayout layout_;
};

}  // namespace

std::unique_ptr<RecordSyntax> make_csv_syntax(std::shared_ptr<const Settings> settings, Fields fields) {
  return std::make_unique<CsvSyntax>(std::move(settings), std::move(fields));
}

}  // namespace weir::format
