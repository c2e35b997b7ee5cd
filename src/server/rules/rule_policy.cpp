#include "server/rules/rule_policy.h"

#include "plan/udp.h"

namespace weir::server {
namespace {

using SourceKind = plan::Source::Kind;

Result<void> at(Span span, Result<void> result) {
  if (!result) result.error().span = span;
  return result;
}

Result<void> check_source(const plan::Source& source, bool runs_for_good, bool trusted,
                          const AllowList& allow) {
  if (source.udp && !trusted) return at(source.span, allow.check_host({source.udp->host, source.udp->port}));
  if (source.kind == SourceKind::Topic) return {};
  if (runs_for_good) {
    return fail_at(source.span, "in a server, rows that keep coming come from topic()",
                   "load a file with CREATE TABLE and JOIN it, or use `weir run` on files");
  }
  if (source.kind != SourceKind::File) return {};
  if (source.target == "-") return fail_at(source.span, "a server has no standard input to read");
  return trusted ? Result<void>{} : at(source.span, allow.check_path(source.target));
}

}  // namespace

Result<void> check_plan(const plan::Plan& plan, dataflow::Flow::Kind kind, bool trusted,
                        const AllowList& allow, const connectors::Outbox& outbox) {
  const bool reads_topics =
      std::any_of(plan.sources.begin(), plan.sources.end(),
                  [](const plan::Source& source) { return source.kind == SourceKind::Topic; });
  const bool runs_for_good =
      kind == dataflow::Flow::Kind::Rule || (kind == dataflow::Flow::Kind::Table && reads_topics);
  for (const plan::Source& source : plan.sources)
    WEIR_TRY(check_source(source, runs_for_good, trusted, allow));
  for (const plan::Source& source : plan.sources) {
    if (kind == dataflow::Flow::Kind::Table && source.kind == SourceKind::Table) {
      return fail_at(source.span, "a table cannot be made of another, since it would not follow its changes",
                     "join both tables in the rule");
    }
  }
  for (const plan::Sink& sink : plan.sinks) {
    if (sink.kind == plan::Sink::Kind::Topic) continue;
    WEIR_TRY(at(sink.span, outbox.check(WEIR_TRY(connectors::read_sink_options(sink)))));
    if (!trusted)
      WEIR_TRY(at(sink.span, sink.kind == plan::Sink::Kind::File ? allow.check_path(sink.target)
                                                                 : allow.check_url(sink.target)));
  }
  return {};
}

Result<void> check_row_target(const plan::Sink& sink, std::string_view target, const AllowList& allow) {
  return sink.kind == plan::Sink::Kind::File ? allow.check_file(std::string(target))
                                             : allow.check_url(sink.target);
}

std::shared_ptr<const AllowList> make_allow_list(const Setup& setup) {
  const Config& config = setup.config;
  std::vector<std::string> own = setup.options.rule_files;
  own.insert(own.end(), {setup.options.config_file, config.auth.password_file, config.auth.acl_file});
  const auto add = [&](const net::TlsFiles& tls) { own.insert(own.end(), {tls.cert, tls.key, tls.ca}); };
  add(config.http.tls);
  for (const ListenerConfig& listener : config.listeners) add(listener.tls);
  for (const connectors::BridgeSettings& bridge : config.bridges) add(bridge.tls);
  for (const auto& [name, secret] : config.secrets) own.push_back(secret.file);
  std::erase(own, "");
  return std::make_shared<AllowList>(config.allow, setup.options.data_folder, std::move(own));
}

}  // namespace weir::server
