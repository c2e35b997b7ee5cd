#include "dataflow/output_step.h"

#include "data/convert.h"
#include "mqtt/topic.h"

namespace weir::dataflow {

using Encoding = plan::Sink::Encoding;

OutputStep::OutputStep(const Flow& flow, const plan::Plan& plan, Outputs& outputs, bool with_json)
    : flow_(flow), plan_(plan), outputs_(outputs), with_json_(with_json) {
  for (const plan::Sink& sink : plan.sinks) {
    if (sink.encoding == Encoding::Csv)
      csv_.writer = format::make_row_writer(format::RowStyle::Csv, plan.columns);
    if (sink.encoding == Encoding::Json || with_json)
      json_.writer = format::make_row_writer(format::RowStyle::JsonLines, plan.columns);
  }
}

std::string_view OutputStep::Written::row(std::span<const Value* const> columns, std::size_t index,
                                          Arena& arena) {
  text.clear();
  writer->write(columns, index, index + 1, arena, text);
  return std::string_view(text).substr(0, text.size() - 1);
}

void OutputStep::process(const Batch& batch, Timestamp, operators::Turn& turn) {
  if (batch.rows == 0) return;
  const std::span<const Value* const> columns(operators::evaluate_all(plan_.values, batch, context(turn)),
                                              plan_.values.size());
  counters_.rows_out += batch.rows;
  if (plan_.sinks.empty()) return outputs_.on_rows(flow_, columns, batch.rows, turn.arena);
  for (std::size_t sink = 0; sink < plan_.sinks.size(); ++sink) send(sink, batch, columns, turn);
}

void OutputStep::send(std::size_t index, const Batch& batch, std::span<const Value* const> columns,
                      operators::Turn& turn) {
  const plan::Sink& sink = plan_.sinks[index];
  const Value** fills = operators::evaluate_all(sink.fills, batch, context(turn));
  const Value* texts = sink.text ? expr::evaluate(*sink.text, batch, context(turn)) : nullptr;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    target_ = sink.literals.front();
    for (std::size_t i = 0; i < sink.fills.size(); ++i) {
      plan::append_escaped(target_, sink.kind,
                           fills[i][row].is_null() ? "null" : to_text(fills[i][row], turn.arena));
      target_ += sink.literals[i + 1];
    }
    if (sink.kind == plan::Sink::Kind::Topic && !sink.fills.empty() && !mqtt::is_valid_topic(target_)) {
      ++counters_.dropped;
      continue;
    }
    Output output{flow_, index, target_};
    if (with_json_ || sink.encoding == Encoding::Json)
      output.body = output.json = json_.row(columns, row, turn.arena);
    std::string header;
    if (sink.encoding == Encoding::Csv) {
      output.body = csv_.row(columns, row, turn.arena);
      output.header = header = csv_.writer->header();
    } else if (texts) {
      output.body = texts[row].is(Type::Bytes) ? texts[row].as_text() : to_text(texts[row], turn.arena);
    }
    outputs_.on_output(output);
  }
}

}  // namespace weir::dataflow
