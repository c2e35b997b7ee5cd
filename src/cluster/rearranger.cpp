#include "cluster/rearranger.h"

#include "cluster/object.h"

namespace weir::cluster {

void Rearranger::review(const Review& review, Task& task) {
  review_summaries(review, task);
  const InstanceSpec& spec = review.spec;
  if (spec.layout.hosts.empty() || spec.index != 0 || spec.successor || preparing_.valid()) return;
  const std::optional<Layout> next = choose_layout(review, task);
  if (!next || !review.has_caught_up || !have_siblings_begun(spec)) return;
  // Its work goes on while NATS makes the new logs.
  preparing_ =
      std::async(std::launch::async,
                 [&network = context_.network, stage = spec.stage, next = *next]() -> Result<Layout> {
                   for (std::size_t i = 0; i < next.hosts.size(); ++i)
                     WEIR_TRY(network.log(instance_log(stage, next.generation, i, next.hosts[i]))->create(0));
                   return next;
                 });
}

std::optional<Layout> Rearranger::take_prepared() {
  if (!preparing_.valid() || preparing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return std::nullopt;
  Result<Layout> next = preparing_.get();
  return next ? std::optional(std::move(*next)) : std::nullopt;
}

Surroundings Rearranger::surroundings(const Review& review, std::uint64_t output_bytes) const {
  Surroundings around{review.spec.stage, context_.network.self().name, {}, {}, review.state_bytes,
                      review.cores};
  for (const InputStatus& input : review.inputs)
    around.inputs.push_back({input.node, input.bytes_per_second});
  const double rate = static_cast<double>(output_bytes) * kSecond / static_cast<double>(review.elapsed);
  for (const Reader& reader : review.spec.readers) around.outputs.push_back({reader.node, rate});
  return around;
}

void Rearranger::review_summaries(const Review& review, Task& task) {
  const std::optional<std::uint64_t> bytes = task.bytes_to_summarise();
  if (!bytes) return;
  const std::uint64_t rows = *bytes - std::exchange(row_bytes_, *bytes);
  const bool pays = summary_trial_.review(summarising_, rows, std::exchange(output_bytes_, 0));
  advice_.reason = pays ? context_.advisor.decompose(surroundings(review, rows)) : "";
  summarising_ = !advice_.reason.empty();
  task.set_summarising(summarising_);
  if (!pays) advice_.reason = "it sends rows for now, since its summaries were larger";
}

std::optional<Layout> Rearranger::choose_layout(const Review& review, const Task& task) {
  const Layout& layout = review.spec.layout;
  const std::size_t instances = layout.hosts.size();
  const std::vector<mesh::Member> members = context_.network.members();
  const Surroundings around = surroundings(review, std::exchange(output_bytes_, 0));
  std::optional<Layout> next;
  if (review.pace.needs_help() && task.can_split() && instances < context_.max_instances)
    next = widened(layout, members);
  if (review.pace.has_slack(instances)) next = narrowed(layout);
  if (next || instances > 1) return next;
  advice_ = task.moves ? context_.advisor.review(around, review.now)
                       : Advice{around.host, "it cannot move, since an operator declares no snapshot"};
  return advice_.host == around.host ? std::nullopt : moved(layout, advice_, members);
}

// Only the generation before the present one is kept running, so each must have taken up its state.
bool Rearranger::have_siblings_begun(const InstanceSpec& spec) const {
  const Layout& layout = spec.layout;
  for (std::size_t i = 1; i < layout.hosts.size(); ++i) {
    const Result<ObjectPtr> last =
        last_object(*context_.network.log(instance_log(spec.stage, layout.generation, i, layout.hosts[i])));
    if (!last || !*last || (*last)->snapshot == 0) return false;
  }
  return true;
}

}  // namespace weir::cluster
