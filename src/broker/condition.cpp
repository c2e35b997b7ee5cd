#include "broker/condition.h"

#include "broker/sessions.h"

namespace weir::broker {

std::optional<mqtt::SharedFilter> parse_filter(std::string_view text, bool local) {
  if (!local) return mqtt::parse_subscription(text);
  const std::string_view prefix = cluster_prefix(text);
  text.remove_prefix(prefix.size());
  return prefix.empty() || prefix == "$local/" ? mqtt::parse_unshared(text) : mqtt::parse_subscription(text);
}

std::string_view cluster_prefix(std::string_view consumer_filter) {
  for (const std::string_view prefix : {"$local/", "$peer/", "$away/"}) {
    if (consumer_filter.starts_with(prefix)) return prefix;
  }
  return {};
}

Result<std::optional<match::ContentFilter>> compile_condition(std::string_view condition,
                                                              std::size_t* regexes) {
  if (condition.empty()) return std::nullopt;
  Result<match::ContentFilter> filter = match::ContentFilter::compile(condition, regexes);
  if (filter) return std::move(*filter);
  const auto& [message, span, hint] = filter.error();
  return fail("{}{}{}{}", message, span ? fmt::format(" (at byte {})", span->offset + 1) : "",
              hint.empty() ? "" : "; ", hint);
}

Result<Subscription*> compile_and_subscribe(State& state, Session& session, std::string_view text,
                                            const Subscription& wanted) {
  const std::optional<match::ContentFilter> filter = WEIR_TRY(compile_condition(wanted.condition));
  return add_subscription(state, session, text, wanted, filter ? &*filter : nullptr);
}

std::size_t subscription_cost(std::string_view text, std::string_view condition) {
  constexpr std::size_t kConditionBytes = 2048, kBytesPerCharacter = 16;
  return filter_cost(text) +
         (condition.empty() ? 0 : kConditionBytes + kBytesPerCharacter * condition.size());
}

std::size_t subscription_memory(std::string_view text, std::string_view condition) {
  constexpr std::size_t kNodeBytes = 112, kFilterIdBytes = 96;
  const std::size_t own = sizeof(Subscription) + kNodeBytes + text.size() + condition.size();
  if (condition.empty()) return own + filter_cost(text);
  return own + kFilterIdBytes + (text.starts_with("$share/") ? kNodeBytes + text.size() : 0);
}

}  // namespace weir::broker
