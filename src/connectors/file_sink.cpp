#include "connectors/file_sink.h"

#include <filesystem>

#include "base/size.h"
#include "connectors/file_worker.h"
#include "data/convert.h"
#include "plan/sink.h"

namespace weir::connectors {
namespace {

constexpr std::size_t kFileParcelBytes = 256 << 10;

Result<> read_option(const format::Option& option, FileSinkOptions& file) {
  const Value value = option.value.get();
  if (option.name == "rotate_size") {
    Arena arena;
    file.rotate_size = parse_size(to_text(value, arena)).value_or(0);
    if (file.rotate_size == 0) return option_needs(option, "a size such as '100MB'");
  } else if (option.name == "rotate_every") {
    file.rotate_every = WEIR_TRY(option_duration(option));
  } else if (option.name == "keep_for") {
    file.keep_for = WEIR_TRY(option_duration(option));
  } else if (option.name == "keep_files") {
    if (!value.is(Type::Int) || value.as_int() < 1) return option_needs(option, "a whole number above zero");
    file.keep_files = static_cast<std::uint64_t>(value.as_int());
  } else {
    return unknown_option(option, "file",
                          {"format", "rotate_size", "rotate_every", "keep_files", "keep_for"});
  }
  return {};
}

}  // namespace

Result<FileSinkOptions> FileSinkOptions::read(const plan::Sink& sink) {
  FileSinkOptions file;
  for (const format::Option& option : sink.options) WEIR_TRY(read_option(option, file));
  if (file.rotate_every != 0 && file.rotate_every < kSecond)
    return fail_at(sink.span, "a file cannot rotate more than once a second");
  if ((file.keep_files != 0 || file.keep_for != 0) && file.rotate_size == 0 && file.rotate_every == 0)
    return fail_at(sink.span, "retention applies to rotated files, so it needs rotation by size or by age");
  return file;
}

FileSinkOptions FileSinkOptions::load(ByteReader& in) {
  FileSinkOptions options;
  options.header = in.text();
  options.rotate_size = in.varint();
  options.rotate_every = static_cast<Micros>(in.varint());
  options.keep_files = in.varint();
  options.keep_for = static_cast<Micros>(in.varint());
  return options;
}

void FileSinkOptions::save(ByteWriter& out) const {
  out.text(header);
  out.varint(rotate_size);
  out.varint(rotate_every);
  out.varint(keep_files);
  out.varint(keep_for);
}

std::string FileSinkOptions::frame(std::string_view csv_header, std::string_view row) {
  header = csv_header;
  return std::string(row) + '\n';
}

// Files rotate between parcels, so these are kept small beside a file.
std::size_t FileSinkOptions::parcel_bytes() const {
  return rotate_size == 0 ? kFileParcelBytes : std::min<std::size_t>(kFileParcelBytes, rotate_size / 16);
}

// One spelling for each file, which holds if the server next starts in another folder.
std::string FileSinkOptions::stored_target(std::string_view path) {
  std::error_code ignored;
  std::filesystem::path whole;
  for (const auto& name : std::filesystem::absolute(path, ignored)) {
    if (name != ".") whole /= name;
  }
  return whole;
}

std::unique_ptr<SinkWorker> FileSinkOptions::make_worker(broker::LocalBroker& broker, SinkQueue& queue) {
  return std::make_unique<FileWorker>(broker, queue);
}

}  // namespace weir::connectors
