#include "programs/plugin_host.h"

#include <dlfcn.h>
#include <unistd.h>
#include <weir/operator.h>

#include <array>
#include <unordered_map>

#include "base/file.h"
#include "custom/protocol.h"
#include "data/convert.h"
#include "data/encoding.h"
#include "data/json.h"
#include "data/json_object.h"
#include "data/time_text.h"

namespace weir::programs {
namespace {

// Answers are gathered to save system calls, but not for so long that the plugin would seem to hang.
constexpr Micros kLongestHold = 500;

Value member(Value object, const char* name, Arena& arena) {
  return json_step(object, {name, true, std::nullopt}, arena);
}

const char* terminated(std::string_view text, Arena& arena) {
  char* copy = arena.filled<char>(text.size() + 1, '\0');
  text.copy(copy, text.size());
  return copy;
}

struct Object : weir_object {
  Object(std::string_view object, Arena& arena)
      : weir_object{terminated(object, arena), object.size(), &read_number, &read_text}, arena(arena) {}

  static Value find(const weir_object* self, const char* name) {
    return member(Value::json({self->json, self->size}), name, static_cast<const Object*>(self)->arena);
  }
  static int read_number(const weir_object* self, const char* name, double* value) {
    const Value number = to_number(find(self, name));
    if (number.is_number()) *value = number.as_number();
    return number.is_number() ? 1 : 0;
  }
  static const char* read_text(const weir_object* self, const char* name, std::size_t* size) {
    const Value value = find(self, name);
    if (value.is_null()) return nullptr;
    Arena& arena = static_cast<const Object*>(self)->arena;
    const std::string_view text = to_text(value, arena);
    if (size) *size = text.size();
    return terminated(text, arena);
  }

  Arena& arena;
};

struct Call : weir_call {
  Call(const char* key, Arena& arena) : weir_call{key, 0, 0, &add_row, &add_state, &refuse}, arena(arena) {}

  static void add_row(weir_call* self, const char* json, std::size_t size) {
    Call& call = *static_cast<Call*>(self);
    const std::optional<Value> row = parse_json({json, size}, call.arena);
    if (row && is_object(*row)) {
      call.rows.emplace_back(row->as_text());
    } else {
      call.error = "it emitted a row that is not a JSON object: " + excerpt({json, size});
    }
  }
  static void add_state(weir_call* self, const void* bytes, std::size_t size) {
    if (size > 0) static_cast<Call*>(self)->state.append(static_cast<const char*>(bytes), size);
  }
  static void refuse(weir_call* self, const char* message) {
    static_cast<Call*>(self)->error = message ? message : "";
  }

  Arena& arena;
  std::vector<std::string> rows;
  std::string state;
  std::optional<std::string> error;
};

Result<const weir_operator*> load(const std::string& path) {
  void* library = dlopen((path.find('/') == std::string::npos ? "./" + path : path).c_str(), RTLD_NOW);
  if (!library) return fail("{}", dlerror());
  const auto entry = reinterpret_cast<decltype(&weir_operator_entry)>(dlsym(library, "weir_operator_entry"));
  const weir_operator* plugin = entry ? entry() : nullptr;
  if (!plugin)
    return fail("{} is not a Weir plugin: it has no weir_operator_entry that gives an operator", path);
  if (plugin->abi != WEIR_OPERATOR_ABI) {
    return fail("{} was built for ABI version {}, and this Weir has ABI version {}", path, plugin->abi,
                WEIR_OPERATOR_ABI);
  }
  if (!plugin->row) return fail("{} has no `row` function", path);
  return plugin;
}

class Host {
 public:
  explicit Host(const weir_operator& plugin) : plugin_(plugin) {}
  Host(const Host&) = delete;
  ~Host() {
    for (const auto& [key, instance] : instances_) destroy(instance);
  }

  Result<std::string> answer(std::string_view line) {
    arena_.reset();
    const std::optional<Value> request = parse_json(line, arena_);
    if (!request || !is_object(*request)) return fail("a request is not a JSON object");
    const std::string_view type = to_text(member(*request, "type", arena_), arena_);
    std::string key;
    append_json(key, member(*request, "key", arena_));
    Call call(key.c_str(), arena_);
    call.replay = member(*request, "replay", arena_).is_true() ? 1 : 0;
    if (type == "start") return start(*request, call);
    if (type == "forget" || type == "restore") forget(key);
    if (type == "forget") return "{}";

    void* instance = WEIR_TRY(instance_of(key, call));
    WEIR_TRY(dispatch(type, *request, instance, call));
    if (call.error) return fail("{}", *call.error);
    if (type != "snapshot")
      return call.rows.empty() ? "{}" : JsonObject().add_array("rows", call.rows).take();
    return JsonObject().add("state", Value::bytes(call.state)).take();
  }

 private:
  Result<std::string> start(Value request, Call& call) {
    if (member(request, "snapshot", arena_).is_true() && !(plugin_.snapshot && plugin_.restore))
      return fail("it is declared with snapshot = true, but lacks `snapshot` or `restore`");
    if (member(request, "merge", arena_).is_true() && !plugin_.merge)
      return fail("it is declared with merge = true, but lacks `merge`");
    if (const Value args = member(request, "args", arena_); is_object(args)) {
      args_ = args.as_text();
      WEIR_TRY(instance_of(call.key, call));
      forget(call.key);
    }
    return JsonObject().add("protocol", custom::kProtocolVersion).take();
  }

  Result<> dispatch(std::string_view type, Value request, void* instance, Call& call) {
    if (type == "row") {
      const Value row = member(request, "row", arena_);
      if (!is_object(row)) return fail("the request has no row");
      const Object object(row.as_text(), arena_);
      call.time_us = read_time(member(request, "time", arena_)).value_or(0);
      plugin_.row(instance, &object, &call);
    } else if (type == "restore" || type == "merge") {
      const auto function = type == "merge" ? plugin_.merge : plugin_.restore;
      const std::optional<std::string> state =
          decode_base64(to_text(member(request, "state", arena_), arena_));
      if (!function || !state) return fail("the state is not one that this plugin can take");
      function(instance, state->data(), state->size(), &call);
    } else if (type == "snapshot" && plugin_.snapshot) {
      plugin_.snapshot(instance, &call);
    } else if (type == "finish" && plugin_.finish) {
      plugin_.finish(instance, &call);
    }
    return {};
  }

  Result<void*> instance_of(const std::string& key, Call& call) {
    if (const auto known = instances_.find(key); known != instances_.end()) return known->second;
    const Object args(args_, arena_);
    void* instance = plugin_.create ? plugin_.create(&args, &call) : nullptr;
    if (call.error) return fail("{}", *call.error);
    return instances_[key] = instance;
  }

  void forget(const std::string& key) {
    if (const auto known = instances_.extract(key)) destroy(known.mapped());
  }
  void destroy(void* instance) const {
    if (plugin_.destroy) plugin_.destroy(instance);
  }

  const weir_operator& plugin_;
  std::string args_ = "{}";
  std::unordered_map<std::string, void*> instances_;
  Arena arena_;
};

std::string error_answer(const Error& error) { return JsonObject().add("error", error.message).take(); }

}  // namespace

Result<> host_plugin(const std::string& path) {
  // What the plugin prints must not pass for an answer.
  const Descriptor answers(dup(STDOUT_FILENO));
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const Result<const weir_operator*> plugin = load(path);
  std::optional<Host> host;
  if (plugin) host.emplace(**plugin);

  std::string input, output;
  std::array<char, std::size_t{64} << 10> bytes{};
  for (ssize_t count = 0; (count = read(STDIN_FILENO, bytes.data(), bytes.size())) > 0;) {
    const std::size_t searched = input.size();
    input.append(bytes.data(), static_cast<std::size_t>(count));
    Instant flushed = monotonic_now();
    std::size_t start = 0;
    for (std::size_t end = input.find('\n', searched); end != std::string::npos;) {
      const Result<std::string> answer =
          host ? host->answer(std::string_view(input).substr(start, end - start)) : Failure(plugin.error());
      output.append(answer ? *answer : error_answer(answer.error())).append("\n");
      start = end + 1;
      end = input.find('\n', start);
      if (end != std::string::npos && monotonic_now() < flushed + kLongestHold) continue;
      if (!write_all(answers.get(), output)) return fail_on_file("write to", "standard output");
      output.clear();
      flushed = monotonic_now();
    }
    input.erase(0, start);
  }
  return plugin.map([](const weir_operator*) {});
}

}  // namespace weir::programs
