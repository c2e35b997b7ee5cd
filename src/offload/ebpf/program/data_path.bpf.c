// The match-action plan at tc ingress. It follows offload/reference.cpp, and is driven wholly by its maps.
#include <linux/if_packet.h>

#include "clock.h"
#include "packet.h"

enum { LOOPBACK_INDEX = 1 };
enum { WENT_UP = -2 };  // As a verdict: consumed, and sent up as Passed.

GLOBAL act(struct __sk_buff* skb, struct work* work, struct weir_counters* count) {
  if (!work || !count) return TC_ACT_SHOT;
  struct weir_record* record = &work->event.record;
  const __u32 id = work->stream.action;
  const struct weir_action* action = bpf_map_lookup_elem(&actions, &id);
  if (!action || !passes_filter(work, action)) {
    ++count->dropped;
    return TC_ACT_SHOT;
  }
  record->action = id;
  if (action->stage == WEIR_PASS) {
    ++count->passed;
    if (work->has_clock) flush_tick(work, count);
    send_up(&work->event, count, WEIR_PASSED, work->bytes);
    return WENT_UP;
  }
  if (action->key.bytes != 0) record->key = read_field(work, &action->key);
  if (action->stage == WEIR_AGGREGATE) aggregate(work, action, count);
  if (action->stage == WEIR_PATTERN) match(work, action, count);
  if (action->stage != WEIR_SPLIT) return TC_ACT_SHOT;

  if (!work->stream.by_time) return number_event(work, count) ? split(skb, work, count) : TC_ACT_SHOT;
  if (action->by_arrival || (work->time >= 0 && work->time >= work->watermark)) {
    record->position = action->by_arrival ? record->arrival : work->time;
    return split(skb, work, count);
  }
  ++count->untimely;
  record->position = work->time >= 0 ? work->watermark : 0;
  send_up(&work->event, count, work->time >= 0 ? WEIR_LATE : WEIR_UNTIMELY, work->bytes);
  return TC_ACT_SHOT;
}

// The datagram's `bytes` start at WEIR_HEADER_BYTES.
GLOBAL process(struct __sk_buff* skb, struct work* work, const struct weir_port* port,
               struct weir_counters* count, __u32 bytes) {
  if (!work || !port || !count) return TC_ACT_UNSPEC;
  const __u64 size = BOUNDED(bytes < work->bytes ? bytes : work->bytes, WEIR_MAX_DATAGRAM);
  if (size > 0 && bpf_skb_load_bytes(skb, WEIR_HEADER_BYTES, work->event.body, size) != 0)
    return TC_ACT_UNSPEC;
  ++count->received;
  if (bytes < work->bytes) {
    ++count->too_short;
    send_up(&work->event, count, WEIR_SHORT, size);
    return TC_ACT_SHOT;
  }
  if (bytes > work->bytes) ++count->oversized;

  work->time = -1;
  work->watermark = LONG_AGO;
  work->is_highest = 0;
  work->has_clock = port->time.bytes != 0;
  if (work->has_clock) read_clock(work, port);

  work->stream = port->other_streams;
  if (port->selector.bytes != 0) {
    const struct weir_pair key = {work->event.record.port, read_field(work, &port->selector)};
    const struct weir_stream* own = bpf_map_lookup_elem(&streams, &key);
    if (own) work->stream = *own;
  }
  const int verdict = act(skb, work, count);
  if (verdict == WENT_UP) return TC_ACT_SHOT;
  if (work->has_clock && work->time < 0) {
    work->event.record =
        (struct weir_record){.arrival = work->event.record.arrival, .port = work->event.record.port};
    send_up(&work->event, count, WEIR_TICK, work->bytes);
  }
  if (work->is_highest) keep_tick(work);
  return verdict;
}

// Null unless it is UDP for one of the addresses.
static __always_inline const __u32* find_port(struct __sk_buff* skb, struct headers* headers) {
  if (skb->protocol != bpf_htons(ETH_P_IP) || skb->pkt_type != PACKET_HOST || skb->vlan_present ||
      bpf_skb_load_bytes(skb, 0, &headers->ethernet, WEIR_HEADER_BYTES) != 0 || headers->ip.version != 4 ||
      headers->ip.protocol != IPPROTO_UDP || (headers->ip.frag_off & bpf_htons(FRAGMENT_OFFSET)) != 0)
    return 0;
  if (headers->ip.ihl != 5 &&
      bpf_skb_load_bytes(skb, ETH_HLEN + 4 * headers->ip.ihl, &headers->udp, sizeof headers->udp) != 0)
    return 0;
  // The kernel would refuse a loopback address from outside.
  if (bpf_ntohl(headers->ip.daddr) >> 24 == IN_LOOPBACKNET && skb->ifindex != LOOPBACK_INDEX) return 0;
  const struct weir_address address = {headers->ip.daddr, headers->udp.dest, 0};
  return bpf_map_lookup_elem(&addresses, &address);
}

SEC("tc")
int weir_data_path(struct __sk_buff* skb) {
  const __u32 request = skb->cb[WEIR_CB_REQUEST], zero = 0, which_work = request != WEIR_FROM_WIRE;
  struct headers headers = {};
  __u32 id = skb->cb[WEIR_CB_PORT];
  if (request == WEIR_FROM_WIRE) {
    const __u32* found = find_port(skb, &headers);
    if (!found) return TC_ACT_UNSPEC;
    id = *found;
  }
  const struct weir_port* port = bpf_map_lookup_elem(&ports, &id);
  const struct weir_settings* known = bpf_map_lookup_elem(&settings, &zero);
  struct weir_counters* count = bpf_map_lookup_elem(&counters, &id);
  struct work* work = bpf_map_lookup_elem(&works, &which_work);
  if (!port || !known || !count || !work) return TC_ACT_UNSPEC;
  work->event.record = (struct weir_record){.port = id};
  work->bytes = port->datagram_bytes;

  if (request == WEIR_FLUSH_TICK) return flush_tick(work, count);
  if (request == WEIR_INJECT) {
    work->event.record.arrival =
        (__s64)((__u64)skb->cb[WEIR_CB_ARRIVAL_HIGH] << 32 | skb->cb[WEIR_CB_ARRIVAL_LOW]);
    return process(skb, work, port, count, skb->len - WEIR_HEADER_BYTES);
  }
  // What is not plainly one whole datagram is the kernel's to reassemble, cut up or refuse.
  if (headers.ip.ihl != 5 || (headers.ip.frag_off & bpf_htons(MORE_FRAGMENTS)) != 0 || skb->gso_size != 0 ||
      !is_intact(skb, work, &headers)) {
    ++count->left;
    return TC_ACT_UNSPEC;
  }
  work->event.record.arrival = (__s64)(bpf_ktime_get_ns() / 1000) + known->wall_minus_monotonic;
  const int verdict = process(skb, work, port, count, bpf_ntohs(headers.udp.len) - sizeof headers.udp);
  // Stolen rather than shot, so that the kernel does not report handled datagrams as drops.
  return verdict == TC_ACT_SHOT ? TC_ACT_STOLEN : verdict;
}

// This is what is attached. Once its server has gone the call fails, and every packet goes on its way.
SEC("tc")
int weir_gate(struct __sk_buff* skb) {
  skb->cb[WEIR_CB_REQUEST] = WEIR_FROM_WIRE;
  bpf_tail_call(skb, &alive, 0);
  return TC_ACT_UNSPEC;
}
