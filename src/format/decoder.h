#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"
#include "data/arena.h"
#include "data/owned_value.h"
#include "data/path.h"

namespace weir::format {

// `name => value` in a source's call, with the name in lower case.
struct Option {
  std::string name;
  OwnedValue value;
  Span span;
};

// Something that a plan reads from each record.
struct Field {
  enum class Kind {
    Named,   // The value at `path`, or Value::missing().
    All,     // What `*` stands for: one Json object of every column, in order.
    Payload  // The whole record: Json or a scalar if it is JSON, Bytes for `binary`, else Text.
  };
  Kind kind = Kind::Named;
  Path path;
  bool optional = false;  // A header may lack it, and it plays no part in choosing the header.
  Span span;              // Where the query names it.
};

struct Unparsable {
  std::uint32_t record = 0;
  std::string reason;
  std::string_view text;
};

// What a run of records gave. It points into the input and the arena, and is reused from call to call.
struct Decoded {
  std::size_t rows = 0;
  std::vector<Value*> columns;       // One per field.
  std::uint32_t* records = nullptr;  // Per row: the index of its message, or of its first line in the chunk.
  std::vector<Unparsable> unparsable;
  std::uint32_t lines = 0;  // In a chunk of a file.

  // Set by the caller to learn, for hints, the dotted names of the fields in the first few records.
  bool want_names = false;
  std::vector<std::string> names;
};

// A format and its own options, checked.
struct Settings;
// The option names that parse_settings takes: `format`, `delimiter` and so on.
std::span<const std::string> option_names();
// `path` is empty for messages; for a file, its extension gives the default format. Options of
// other names are ignored.
Result<std::shared_ptr<const Settings>> parse_settings(std::span<const Option> options,
                                                       std::string_view path);

// For messages: whether the names given in `header` have every column that is read.
Result<void> check_fields(const Settings& settings, const std::vector<Field>& fields);

struct Payload {
  std::string_view topic;
  std::string_view bytes;
};

// Turns messages into rows. There may be thousands, each given one message at a time: small, and cheap to
// call.
class MessageDecoder {
 public:
  virtual ~MessageDecoder() = default;
  virtual void decode(std::span<const Payload> messages, Arena& arena, Decoded& out) = 0;

  // What earlier messages taught it, such as Sparkplug's aliases. It does not depend on the fields.
  virtual void save(ByteWriter&) const {}
  virtual void load(ByteReader&) {}
};
std::unique_ptr<MessageDecoder> make_message_decoder(std::shared_ptr<const Settings> settings,
                                                     std::vector<Field> fields);

}  // namespace weir::format
