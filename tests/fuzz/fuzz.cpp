#include "fuzz/fuzz.h"

#include <absl/time/internal/cctz/include/cctz/zone_info_source.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/file.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/owned_value.h"
#include "data/time_text.h"
#include "support/answer_table.h"

namespace weir::fuzz {
namespace {

constexpr std::string_view kSeparator = "\n~\n";

std::vector<std::string> paths_in(std::string_view folder, std::string_view extension) {
  std::vector<std::string> paths;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(fmt::format(SOURCE_DIR "/{}", folder))) {
    if (entry.path().extension() == extension && entry.path().stem() != "CMakeLists")
      paths.push_back(entry.path());
  }
  WEIR_CHECK(!paths.empty());
  std::ranges::sort(paths);
  return paths;
}

// A zone's name is looked up as a file, and no input may open one. Those that are loaded stay known.
void freeze_time_zones() {
  for (const char* name : {"Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Lord_Howe"})
    WEIR_CHECK(Zone::named(name));
  absl::time_internal::cctz_extension::zone_info_source_factory = [](const std::string&, const auto&) {
    return std::unique_ptr<absl::time_internal::cctz::ZoneInfoSource>();
  };
}

Target chosen_target;

}  // namespace

std::vector<Target> all_targets() {
  freeze_time_zones();
  std::vector<Target> all;
  for (const auto& some : {broker_targets(), fabric_targets(), rule_targets(), text_targets()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

Parts::Parts(std::string_view input, std::size_t most) {
  while (parts_.size() < most) {
    const std::string_view part = input.substr(0, input.find(kSeparator));
    parts_.emplace_back(part.begin(), part.end());
    if (part.size() == input.size()) break;
    input.remove_prefix(part.size() + kSeparator.size());
  }
}

std::string_view Parts::take() {
  if (empty()) return "";
  const std::vector<char>& part = parts_[next_++];
  return part.empty() ? "" : std::string_view(part.data(), part.size());
}

std::vector<std::string_view> Parts::rest() {
  std::vector<std::string_view> all;
  while (!empty()) all.push_back(take());
  return all;
}

std::string join(const Texts& parts) { return fmt::to_string(fmt::join(parts, kSeparator)); }

unsigned take_byte(std::string_view& bytes) {
  if (bytes.empty()) return 0;
  const auto byte = static_cast<unsigned char>(bytes.front());
  bytes.remove_prefix(1);
  return byte;
}

std::string tagged(unsigned byte, std::string_view rest) {
  return static_cast<char>(byte) + std::string(rest);
}

Texts project_files(std::string_view folder, std::string_view extension) {
  Texts texts;
  for (const std::string& path : paths_in(folder, extension)) texts.push_back(read_file(path).value());
  return texts;
}

Texts questions_in(std::string_view folder) {
  Texts questions;
  for (const std::string& path : paths_in(folder, ".txt")) {
    for (const Answer& each : read_answers(path)) questions.push_back(each.question);
  }
  return questions;
}

void check_json(std::string_view text) {
  Arena arena;
  const bool may_be_too_deep = std::ranges::count(text, '[') + std::ranges::count(text, '{') >= kMaxJsonDepth;
  if (may_be_too_deep || (parse_json(text, arena) && text.find('\n') == std::string_view::npos)) return;
  fmt::print(stderr, "not a line of JSON: {}\n", excerpt(text, 2000));
  abort_on_broken_invariant("it is JSON", __FILE_NAME__, __LINE__);
}

std::string checked_text(Value value) {
  if (value.is(Type::Text)) WEIR_CHECK(is_utf8(value.as_text()));
  if (value.is(Type::Json)) WEIR_CHECK(is_array(value) || is_object(value));
  std::string json;
  append_json(json, value);
  check_json(json);
  std::string stored;
  ByteWriter out(stored);
  write_value(out, value);
  ByteReader in(stored);
  WEIR_CHECK(read_value(in).type() == value.type() && in.ok());
  return fmt::format("{}:{}", static_cast<int>(value.type()), value.is_missing() ? "missing" : json);
}

// With no WEIR_FUZZ_TARGET, lists the targets. With WEIR_FUZZ_CORPUS, only writes that one's corpus there.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  const char* name = std::getenv("WEIR_FUZZ_TARGET");
  for (const Target& target : all_targets()) {
    if (name == nullptr) fmt::print("{}\n", target.name);
    if (name != nullptr && target.name == name) chosen_target = target;
  }
  if (name == nullptr) std::exit(0);
  if (chosen_target.run == nullptr) {
    fmt::print(stderr, "there is no fuzz target '{}'\n", name);
    std::exit(2);
  }
  if (const char* folder = std::getenv("WEIR_FUZZ_CORPUS")) {
    std::size_t number = 0;
    for (const std::string& input : chosen_target.corpus())
      WEIR_CHECK(std::ofstream(fmt::format("{}/{}", folder, ++number), std::ios::binary) << input);
    std::exit(0);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen_target.run({reinterpret_cast<const char*>(data), size});
  return 0;
}

}  // namespace weir::fuzz
