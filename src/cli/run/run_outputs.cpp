#include "cli/run/run_outputs.h"

#include <fcntl.h>

#include <filesystem>

namespace weir::cli {
namespace {
constexpr std::size_t kMaxUnwrittenBytes = std::size_t{4} << 20;
}

RowPrinter& RunOutputs::printer_of(const dataflow::Flow& query) {
  auto found = printers_.find(&query);
  if (found == printers_.end()) found = printers_.try_emplace(&query, style_, query.plan().columns).first;
  return found->second;
}

void RunOutputs::switch_to(RowPrinter& printer) {
  if (current_ && current_ != &printer && outcome_) outcome_ = current_->flush();
  current_ = &printer;
}

void RunOutputs::on_rows(const dataflow::Flow& flow, std::span<const Value* const> columns, std::size_t rows,
                         Arena& arena) {
  switch_to(printer_of(flow));
  current_->add(columns, rows, arena);
}

void RunOutputs::on_output(const dataflow::Output& output) {
  if (output.flow.plan().sinks[output.sink].kind != plan::Sink::Kind::File) {
    const Value values[] = {Value::text(output.flow.name()), Value::text(output.target),
                            Value::json(output.json)};
    const Value* columns[] = {&values[0], &values[1], &values[2]};
    switch_to(sent_);
    sent_.add(columns, 1, arena_);
    return arena_.reset();
  }
  auto file = unwritten_.find(output.target);
  if (file == unwritten_.end())
    file = unwritten_.emplace(output.target, begun_.contains(output.target) ? "" : output.header).first;
  file->second.append(output.body).push_back('\n');
  unwritten_bytes_ += output.body.size() + 1;
  if (unwritten_bytes_ > kMaxUnwrittenBytes && outcome_) outcome_ = write_files();
}

Result<void> RunOutputs::write_files() {
  unwritten_bytes_ = 0;
  for (const auto& [path, bytes] : std::exchange(unwritten_, {})) {
    const bool is_new = begun_.insert(path).second;
    std::error_code reported_by_open;
    if (is_new) std::filesystem::create_directories(folder_of(path), reported_by_open);
    const Descriptor file(
        open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (is_new ? O_TRUNC : O_APPEND), 0666));
    if (!file || !write_all(file.get(), bytes)) return fail_on_file("write", path);
  }
  return {};
}

Result<void> RunOutputs::flush() {
  if (outcome_ && current_) outcome_ = current_->flush();
  if (outcome_) outcome_ = write_files();
  return outcome_;
}

Result<void> RunOutputs::finish(const dataflow::Flow& query) {
  switch_to(printer_of(query));
  return current_->finish();
}

}  // namespace weir::cli
