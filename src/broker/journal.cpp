#include "broker/journal.h"

namespace weir::broker {

std::size_t Journal::append(Sequence sequence, const Message& message,
                            std::span<const Recipient> recipients) {
  store::Transaction& transaction = open_.transaction;
  store::Transaction::Append record{sequence, transaction.records.size()};
  ByteWriter out(transaction.records);
  write_message(out, message);
  record.size = transaction.records.size() - record.offset;
  for (const Recipient& recipient : recipients) {
    if (!recipient.is_logged()) continue;
    transaction.recipients.push_back(
        {recipient.session->queue_id(recipient.channel), recipient.handling.stored()});
    ++record.recipient_count;
  }
  transaction.appends.push_back(record);
  open_.bytes += record.size + sizeof record + record.recipient_count * sizeof(store::Transaction::Recipient);
  return record.size;
}

void Journal::change(store::Change change) {
  open_.bytes += sizeof change + change.key.size() + change.value.size();
  open_.transaction.changes.push_back(std::move(change));
}

void Journal::note(const Session& session) {
  if (!session.record_changed && !session.progress_changed) open_.sessions.push_back(session.id);
}

void Journal::note_record(Session& session) {
  if (!session.durable) return;
  note(session);
  session.record_changed = true;
}

void Journal::note_progress(Session& session) {
  note(session);
  session.progress_changed = true;
}

void Journal::note_retained(std::string_view topic, std::size_t bytes) {
  if (open_.retained_topics.contains(topic)) return;
  open_.retained_topics.emplace(topic);
  open_.bytes += bytes;
}

void Journal::on_durable(std::function<void()> callback) {
  open_.callbacks.push_back(std::move(callback));
  open_.awaited = true;
}

Group Journal::seal() {
  ++sealed_;
  sealed_bytes_ = open_.bytes;
  return std::exchange(open_, {});
}

void Journal::on_committed() {
  durable_ = sealed_;
  sealed_bytes_ = 0;
}

}  // namespace weir::broker
