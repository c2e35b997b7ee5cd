#include "format/csv_layout.h"

#include <algorithm>
#include <map>

#include "data/encoding.h"
#include "format/binary_records.h"
#include "format/csv_header.h"

namespace weir::format {
namespace {

using Rest = RecordSyntax::Rest;
using Lines = std::span<const CsvSample::Line>;

constexpr std::size_t kSampledRows = 100;

// Excel's way to name the delimiter: a first line of "sep=;".
char announced_delimiter(std::string_view head) {
  const std::string_view line = take_line(head);
  return line.size() == 5 && equals_ignoring_case(line.substr(0, 4), "sep=") ? line[4] : '\0';
}

std::vector<CsvSample> sample_at_each_delimiter(std::string_view text, char stated, const Settings& settings,
                                                Arena& arena) {
  std::string delimiters = settings.extension == "tsv" ? "\t,;" : ",;\t";
  if (stated != 0) delimiters = stated;
  std::vector<CsvSample> samples;
  for (const char delimiter : delimiters) {
    samples.emplace_back(text, delimiter, kMaxLinesAboveHeader + kSampledRows, arena);
  }
  return samples;
}

// As DuckDB names them: column0 for the first if it has no name, and a_1 for a second a.
std::vector<std::string> distinct_names(std::span<const std::string_view> cells) {
  std::vector<std::string> names;
  std::map<std::string, int> uses;
  for (const std::string_view cell : cells) {
    std::string name = trim(cell).empty() ? fmt::format("column{}", names.size()) : std::string(trim(cell));
    while (const int earlier = uses[name]++) name += fmt::format("_{}", earlier);
    names.push_back(std::move(name));
  }
  return names;
}

std::vector<std::string> names_in(const std::vector<std::string_view>& header) {
  return distinct_names(std::span(header).first(filled_width(header)));
}

Result<void> check_columns(const std::vector<std::string>& names, const std::vector<Field>& fields) {
  if (names.size() > kMaxCsvColumns) return fail("the header has more than {} columns", kMaxCsvColumns);
  std::string listed;
  for (const std::string& name : names) listed += (listed.empty() ? "" : ", ") + name;
  if (!is_utf8(listed)) return fail("the header is {}", kNotUtf8);
  for (const Field& field : fields) {
    if (!is_required(field) || find_column(names, field)) continue;
    std::string hint = suggest(field.path[0].name, names);
    if (hint.empty()) hint = "if that is not the header, give skip, delimiter or header => 'a,b,c'";
    return fail_at(field.span,
                   fmt::format("there is no column '{}': the header has {}", excerpt(field.path[0].name),
                               excerpt(listed, 300)),
                   std::move(hint));
  }
  return {};
}

bool rows_have_labels(Lines rows, std::size_t header_width) {
  const auto one_longer = [&](const CsvSample::Line& row) { return row.cells.size() == header_width + 1; };
  const auto ends_filled = [&](const CsvSample::Line& row) {
    return one_longer(row) && !row.cells.back().empty();
  };
  return static_cast<std::size_t>(std::ranges::count_if(rows, one_longer)) * 2 > rows.size() &&
         std::ranges::any_of(rows, ends_filled);
}

bool has_decimal_comma(std::string_view cell) {
  return cell.find(',') != std::string_view::npos && read_cell(cell, Decimal::Either)->is_number();
}

// The cells of the sample that the query reads.
std::vector<std::string_view> cells_read(Lines rows, const CsvLayout& layout,
                                         const std::vector<Field>& fields) {
  std::vector<std::string_view> cells;
  for (const Field& field : fields) {
    const std::optional<std::size_t> column = find_column(layout.names, field);
    for (const CsvSample::Line& row : rows) {
      if (row.cells.size() < layout.width) continue;
      if (column) cells.push_back(row.cells[*column + (layout.labelled ? 1 : 0)]);
      if (field.kind == Field::Kind::All) cells.insert(cells.end(), row.cells.begin(), row.cells.end());
    }
  }
  return cells;
}

void choose_decimal(CsvLayout& layout, Lines rows, const Settings& settings,
                    const std::vector<Field>& fields) {
  char mark = settings.decimal;
  bool decimal_commas = false;
  for (const CsvSample::Line& row : rows) {
    for (const std::string_view cell : row.cells) {
      if (mark == 0) mark = certain_decimal_mark(cell);
      decimal_commas = decimal_commas || has_decimal_comma(cell);
    }
  }
  if (mark != 0) {
    layout.decimal = mark == ',' ? Decimal::Comma : Decimal::Point;
  } else if (layout.delimiter == ';') {
    layout.decimal = decimal_commas ? Decimal::LikelyComma : Decimal::Either;
  } else if (decimal_commas) {
    const std::vector<std::string_view> cells = cells_read(rows, layout, fields);
    const auto example = std::ranges::find_if(cells, has_decimal_comma);
    if (example == cells.end()) return;
    layout.doubt = fmt::format(
        "'{}' is read as text: if it is a number, add decimal => ',' (or decimal => '.' if the comma marks "
        "thousands)",
        excerpt(*example));
  }
}

// One column of decimal commas looks like two columns, or like labelled rows.
bool is_one_column_of_decimal_commas(std::string_view rows, Arena& arena) {
  const CsvSample sample(rows, ';', kSampledRows, arena);
  const auto numbers = std::ranges::count_if(sample.lines, [](const CsvSample::Line& line) {
    return line.cells.size() == 1 && has_decimal_comma(line.cells[0]);
  });
  return static_cast<std::size_t>(numbers) * 2 > sample.lines.size();
}

class LayoutFinder {
 public:
  LayoutFinder(std::string_view head, Rest rest, const Settings& settings, const std::vector<Field>& fields)
      : rest_(rest), settings_(settings), fields_(fields) {
    text_ = rest == Rest::None ? head : head.substr(0, head.rfind('\n') + 1);
    const char announced = announced_delimiter(text_);
    if (announced != 0) take_line(text_);
    offset_ = text_.data() - head.data();
    stated_ = settings.delimiter != 0 ? settings.delimiter : announced;
    samples_ = sample_at_each_delimiter(text_, stated_, settings, arena_);
  }

  Result<std::optional<CsvLayout>> find() {
    const std::size_t lines = samples_.front().lines.size();
    const bool can_wait = (rest_ == Rest::Unknown || rest_ == Rest::Ready) && lines < kMaxLinesAboveHeader;
    if (can_wait && (lines == 0 || (rest_ == Rest::Ready && lines < kSampledRows))) return std::nullopt;
    if (settings_.has_header) {
      use_header_line();
    } else {
      use_given_names();
    }
    if (sample_->lines.empty() && settings_.names.empty()) return layout_;
    const Result<void> checked = check_columns(layout_.names, fields_);
    // On a pipe, more than a few lines without the columns more likely mean a misspelt name than a long
    // title.
    const bool header_may_follow =
        settings_.has_header && (rest_ == Rest::Ready || lines < kTitleLinesAwaited);
    if (can_wait && (checked ? rows().empty() : header_may_follow)) return std::nullopt;
    if (!checked) return Failure(checked.error());
    layout_.null_text = settings_.null_text;
    layout_.width = layout_.names.size() + (layout_.labelled ? 1 : 0);
    choose_decimal(layout_, rows(), settings_, fields_);
    return layout_;
  }

 private:
  static constexpr std::size_t kTitleLinesAwaited = 20;

  Lines rows() const {
    const Lines below = Lines(sample_->lines).subspan(first_row_);
    return below.first(std::min(below.size(), kSampledRows));
  }

  void use_sample(const CsvSample& sample, std::size_t first_row) {
    sample_ = &sample;
    first_row_ = first_row;
    layout_.delimiter = sample.delimiter;
    layout_.header_end = offset_ + (first_row == 0 ? 0 : sample.lines[first_row - 1].end);
  }

  void use_header_line() {
    std::optional<HeaderChoice> choice = header_by_names(samples_, fields_);
    if (!choice) choice = header_by_width(samples_);
    if (choice->sample->lines.empty()) return use_sample(*choice->sample, 0);
    const CsvSample::Line& header = choice->sample->lines[choice->line];
    use_sample(*choice->sample, choice->line + 1);
    if (header.cells.size() == 1 && stated_ == 0 &&
        is_one_column_of_decimal_commas(text_.substr(header.end), arena_)) {
      use_sample(*std::ranges::find(samples_, ';', &CsvSample::delimiter), 0);
      while (first_row_ < sample_->lines.size() && sample_->lines[first_row_].end <= header.end) ++first_row_;
      layout_.header_end = offset_ + header.end;
    }
    layout_.labelled = rows_have_labels(rows(), header.cells.size());
    std::size_t width = filled_width(header.cells);
    for (const CsvSample::Line& row : rows()) {
      if (!layout_.labelled) width = std::max(width, std::min(filled_width(row.cells), header.cells.size()));
    }
    layout_.names = distinct_names(std::span(header.cells).first(width));
  }

  void use_given_names() {
    if (settings_.names.empty()) {
      use_sample(*header_by_width(samples_).sample, 0);
      layout_.names = distinct_names(std::vector<std::string_view>(sample_->usual_width().first));
      return;
    }
    const std::vector<CsvSample> spellings = sample_at_each_delimiter(settings_.names, 0, settings_, arena_);
    const CsvSample& given = *header_by_width(spellings).sample;
    if (!given.lines.empty()) layout_.names = names_in(given.lines[0].cells);
    const auto fit = [&](const CsvSample& sample) {
      return std::tuple(sample.usual_width().first == layout_.names.size(),
                        sample.delimiter != ',' && layout_.names.size() > 1 && sample.usual_width().first > 1,
                        sample.delimiter == given.delimiter);
    };
    const CsvSample& sample = *std::ranges::max_element(samples_, {}, fit);
    const bool repeats_names = !sample.lines.empty() && names_in(sample.lines[0].cells) == layout_.names;
    use_sample(sample, repeats_names ? 1 : 0);
  }

  Rest rest_;
  const Settings& settings_;
  const std::vector<Field>& fields_;
  std::string_view text_;
  std::size_t offset_ = 0;
  char stated_ = 0;
  Arena arena_;
  std::vector<CsvSample> samples_;
  const CsvSample* sample_ = nullptr;
  std::size_t first_row_ = 0;
  CsvLayout layout_;
};

}  // namespace

Result<std::optional<CsvLayout>> find_csv_layout(std::string_view head, Rest rest, const Settings& settings,
                                                 const std::vector<Field>& fields) {
  return LayoutFinder(head, rest, settings, fields).find();
}

std::optional<std::size_t> find_column(const std::vector<std::string>& names, const Field& field) {
  if (field.kind != Field::Kind::Named || field.path.empty()) return std::nullopt;
  return find_named(names, field.path[0], [](const std::string& name) { return std::string_view(name); });
}

Result<void> check_fields(const Settings& settings, const std::vector<Field>& fields) {
  if (settings.layout) return check_fields(*settings.layout, fields);
  if (!settings.names.empty()) WEIR_TRY(find_csv_layout("", Rest::None, settings, fields));
  return {};
}

}  // namespace weir::format
