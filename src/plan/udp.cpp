#include "plan/udp.h"

#include <arpa/inet.h>

#include <charconv>

#include "base/text.h"
#include "plan/arguments.h"
#include "plan/builder.h"
#include "sql/parser.h"

namespace weir::plan {
namespace {

// In its usual spelling, so that one socket has one name. Empty if it is not an IP address.
std::string normal_host(std::string host) {
  if (host == "localhost") return "127.0.0.1";
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const int family = bracketed ? AF_INET6 : AF_INET;
  in6_addr parsed{};
  char text[INET6_ADDRSTRLEN] = {};
  if (inet_pton(family, host.c_str(), &parsed) != 1) return {};
  return inet_ntop(family, &parsed, text, sizeof text);
}

UdpSource* still_unnoted(Builder& builder, const Relation& input) {
  UdpSource* udp =
      input.sources.size() == 1 ? builder.plan.sources[input.sources.front()].udp.get() : nullptr;
  return udp && !udp->windows && !udp->pattern ? udp : nullptr;
}

// Then its inputs are the source's own columns.
bool comes_first(const Plan& plan, std::size_t node) {
  return node == 1 || (node == 2 && plan.describe(1).starts_with("time order"));
}

}  // namespace

std::string UdpSource::address() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Result<void> make_udp(Builder& builder, const sql::Expr& call, Source& source) {
  const std::string text = to_lower(source.target);
  const std::size_t colon = text.rfind(':');
  const std::string_view digits = std::string_view(text).substr(colon + 1);
  auto udp = std::make_shared<UdpSource>();
  udp->host = colon == std::string::npos ? "127.0.0.1" : normal_host(text.substr(0, colon));
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), udp->port);
  if (udp->host.empty() || error != std::errc() || end != digits.end() || udp->port == 0) {
    return fail_at(
        call.args[0]->span, "this is not an IP address and a port to listen on",
        "write udp('127.0.0.1:9000'), udp('[::1]:9000'), or udp('0.0.0.0:9000') for every address");
  }
  if (const sql::Expr* layout = find_option(call.named_args, "layout")) {
    udp->call_without_time =
        fmt::format("udp('{}', format => 'binary', layout => {})", udp->address(),
                    builder.plan.names.sql(expr::constant(WEIR_TRY(constant_of(builder, *layout)).get())));
  }
  source.kind = Source::Kind::Topic;
  source.target = udp->address();
  source.udp = std::move(udp);
  return {};
}

void note_grouping(Builder& builder, const Relation& input, std::optional<offload::Window::Kind> kind,
                   const operators::TimeWindow& window, const operators::Grouping& grouping) {
  if (UdpSource* udp = still_unnoted(builder, input))
    udp->windows = {builder.plan.nodes.size(), kind, window, grouping};
}

void note_pattern(Builder& builder, const Relation& input, const operators::PatternSpec& spec) {
  if (UdpSource* udp = still_unnoted(builder, input)) udp->pattern = {builder.plan.nodes.size(), spec};
}

Result<OffloadOptions> read_offload_options(Builder& builder, std::span<const sql::NamedArg> options) {
  OffloadOptions read{.limits_keys = builder.options.limits.keys < offload::kDefaultMaxStreams};
  if (const sql::Expr* instances = find_option(options, "instances")) {
    read.instances =
        static_cast<std::uint32_t>(WEIR_TRY(count_of(builder, *instances, 1, offload::kMaxInstances)));
    read.span = instances->span;
  }
  return read;
}

Result<Plan> plan_instance(std::string sql) {
  const auto text = std::make_shared<const std::string>(std::move(sql));
  const std::vector<sql::Statement> statements = WEIR_TRY(sql::parse_statements(*text));
  if (statements.size() != 1 || statements.front().kind != sql::Statement::Kind::Select)
    return fail("an instance runs one SELECT");
  Plan plan = WEIR_TRY(plan_statement({text, statements.front()}, {}, {}));
  const UdpSource* udp = plan.sources.size() == 1 ? plan.sources.front().udp.get() : nullptr;
  if (!udp || !udp->windows || !comes_first(plan, udp->windows->node) || udp->datagram_bytes == 0)
    return fail("an instance groups the fields of one udp() with a layout");
  return plan;
}

std::string stage_signature(const Source& source) {
  if (!source.udp || !source.udp->has_stage()) return {};
  const offload::Action& action = *source.udp->action;
  const auto holds_back = [](const offload::Pattern::Transition& each) { return each.release > 1; };
  return fmt::format(" stage {} of {}{}", static_cast<int>(action.stage), source.udp->window.instances,
                     std::ranges::any_of(action.pattern.transitions, holds_back) ? " held" : "");
}

void make_stages_private(Plan& plan, std::string_view owner) {
  for (std::size_t i = 0; i < plan.sources.size(); ++i) {
    Source& source = plan.sources[i];
    if (source.udp && source.udp->has_stage())
      source.target += fmt::format("/{:016x}", operators::stable_hash(to_lower(owner)) + i);
  }
}

}  // namespace weir::plan
