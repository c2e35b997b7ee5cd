#include "broker/diversion.h"

#include <algorithm>

namespace weir::broker {
namespace {

// Empty unless the message is all that the peer needs: a shared subscription's turn would have to go with it.
std::string_view node_of(const Recipient& recipient) {
  if (!recipient.session->is_peer() || !recipient.handling.subscription_ids.empty()) return {};
  const std::string_view name = recipient.session->name;
  return name.substr(name.rfind('.') + 1);
}

}  // namespace

void divert(State& state, const Message& message) {
  if (message.qos != 0 || message.retain) return;
  std::vector<std::string_view> nodes;
  for (const Recipient& recipient : state.matches.recipients)
    if (const std::string_view node = node_of(recipient); !node.empty()) nodes.push_back(node);
  const std::size_t wanting = nodes.size();
  if (wanting > 0) state.cluster.diverter->local->divert(message, nodes);
  if (nodes.size() == wanting) return;
  std::ranges::sort(nodes);
  std::erase_if(state.matches.recipients, [&](const Recipient& recipient) {
    const std::string_view node = node_of(recipient);
    return !node.empty() && !std::ranges::binary_search(nodes, node);
  });
}

}  // namespace weir::broker
