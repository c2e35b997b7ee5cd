#pragma once

#include <linux/if_ether.h>
#include <linux/in.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>
#include <linux/udp.h>

#include "stages.h"

// Loaded two bytes in, which aligns the IP header.
struct headers {
  __u16 padding;
  struct ethhdr ethernet;
  struct iphdr ip;
  struct udphdr udp;
};
_Static_assert(sizeof(struct headers) == 2 + WEIR_HEADER_BYTES, "no gaps");

enum { MORE_FRAGMENTS = 0x2000, FRAGMENT_OFFSET = 0x1fff, CHECKED_CHUNKS = 3, CHUNK_BYTES = 512 };

// Checksums are added up in memory's byte order, as ones' complement allows.
static __always_inline __u32 fold_sum(__u64 sum) {
  sum = (sum & 0xffffffff) + (sum >> 32);
  sum = (sum & 0xffff) + (sum >> 16);
  sum = (sum & 0xffff) + (sum >> 16);
  return (sum & 0xffff) + (sum >> 16);
}

static __always_inline __u32 ip_sum(const struct iphdr* ip) {
  const __u32* words = (const __u32*)ip;
  return fold_sum((__u64)words[0] + words[1] + words[2] + words[3] + words[4]);
}

static __always_inline __u32 pseudo_header_sum(const struct headers* headers) {
  return fold_sum((__u64)headers->ip.saddr + headers->ip.daddr + bpf_htons(IPPROTO_UDP) + headers->udp.len);
}

static __always_inline __u64 udp_header_sum(const struct udphdr* udp) {
  return (__u64)udp->source + udp->dest + udp->len + udp->check;
}

// Of up to CHUNK_BYTES. It overwrites the bytes after them.
GLOBAL sum_body(struct outgoing* out, __u32 bytes) {
  if (!out) return 0;
  const __u64 size = BOUNDED(bytes, CHUNK_BYTES);
  *(volatile __u32*)&out->body[size] = 0;
  return fold_sum(
      (__u32)bpf_csum_diff(0, 0, (__be32*)out->body, BOUNDED((size + 3) & ~3ULL, CHUNK_BYTES), 0));
}

// This runs before the kernel's own checks, so it has to make them.
GLOBAL is_intact(struct __sk_buff* skb, struct work* work, const struct headers* headers) {
  if (!work || !headers || ip_sum(&headers->ip) != 0xffff) return 0;
  const __u32 length = bpf_ntohs(headers->udp.len), total = bpf_ntohs(headers->ip.tot_len);
  if (length < sizeof headers->udp || total != length + sizeof headers->ip || skb->len < ETH_HLEN + total)
    return 0;
  // A sender on this machine leaves just the pseudo-header's sum, for a network card to complete.
  const __u32 pseudo = pseudo_header_sum(headers);
  if (headers->udp.check == 0 || headers->udp.check == pseudo ||
      bpf_csum_level(skb, BPF_CSUM_LEVEL_QUERY) >= 0)
    return 1;

  const __u32 bytes = length - sizeof headers->udp;
  __u64 sum = pseudo + udp_header_sum(&headers->udp);
  for (__u32 at = 0; at < CHECKED_CHUNKS * CHUNK_BYTES && at < bytes; at += CHUNK_BYTES) {
    const __u64 size = BOUNDED(bytes - at, CHUNK_BYTES);
    if (size < 1 || bpf_skb_load_bytes(skb, WEIR_HEADER_BYTES + at, work->derived.body, size) != 0) return 0;
    sum += (__u32)sum_body(&work->derived, size);
  }
  return bytes <= CHECKED_CHUNKS * CHUNK_BYTES && fold_sum(sum) == 0xffff;
}

struct trailer {
  __be32 action;
  __be64 key, position, arrival;
  __u8 instance, kind, magic, version;
} __attribute__((packed));
_Static_assert(sizeof(struct trailer) == WEIR_TRAILER_BYTES, "as in offload/wire.h");

static __always_inline __u32 at_offset(__u32 sum, __u32 offset) {
  return offset % 2 ? __builtin_bswap16(sum) : sum;
}

// Turns the packet into an event for instance 0, and gives the sum of its payload; negative on failure.
GLOBAL add_trailer(struct __sk_buff* skb, struct work* work) {
  if (!work) return -1;
  const struct weir_record* record = &work->event.record;
  union {
    struct trailer fields;
    __u32 words[WEIR_TRAILER_BYTES / 4];
  } trailer = {{bpf_htonl(record->action), bpf_cpu_to_be64(record->key), bpf_cpu_to_be64(record->position),
                bpf_cpu_to_be64(record->arrival), 0, WEIR_EVENT, 'W', 1}};
  if (bpf_skb_change_tail(skb, WEIR_HEADER_BYTES + work->bytes + sizeof trailer, 0) != 0 ||
      bpf_skb_store_bytes(skb, WEIR_HEADER_BYTES + work->bytes, &trailer, sizeof trailer, 0) != 0)
    return -1;
  __u64 sum = 0;
#pragma unroll
  for (__u32 i = 0; i < WEIR_TRAILER_BYTES / 4; ++i) sum += trailer.words[i];
  return fold_sum((__u64)(__u32)sum_body(&work->event, work->bytes) + at_offset(fold_sum(sum), work->bytes));
}

// Addresses the packet to the instance, by way of work->hop.
GLOBAL readdress(struct __sk_buff* skb, struct work* work, __u32 instance, __u32 payload_sum) {
  if (!work) return -1;
  struct headers* headers = (struct headers*)work->hop.header;
  const __u32 length = sizeof headers->udp + work->bytes + WEIR_TRAILER_BYTES;
  headers->ip.tot_len = bpf_htons(sizeof headers->ip + length);
  headers->ip.check = ~ip_sum(&headers->ip);
  headers->udp.len = bpf_htons(length);

  // The pseudo-header's sum is right as it stands if a network card is to complete it. Only if not does the
  // kernel apply a difference, which turns it into the whole checksum.
  const __u32 pseudo = pseudo_header_sum(headers);
  const __u32 difference = fold_sum(2ULL * pseudo + udp_header_sum(&headers->udp) + payload_sum +
                                    at_offset(instance & 0xff, work->bytes));
  headers->udp.check = pseudo;
  const __u8 number = instance;
  if (bpf_skb_store_bytes(skb, 0, &headers->ethernet, WEIR_HEADER_BYTES, BPF_F_INVALIDATE_HASH) != 0 ||
      bpf_skb_store_bytes(skb, WEIR_HEADER_BYTES + work->bytes + offsetof(struct trailer, instance), &number,
                          1, 0) != 0)
    return -1;
  return bpf_l4_csum_replace(skb, WEIR_HEADER_BYTES - 2, 0, difference, BPF_F_MARK_MANGLED_0);
}

// Sends the event straight to each of its instances that has a hop, and up for the others.
GLOBAL split(struct __sk_buff* skb, struct work* work, struct weir_counters* count) {
  const __u32 zero = 0;
  const struct weir_settings* known = bpf_map_lookup_elem(&settings, &zero);
  if (!work || !count || !known) return TC_ACT_SHOT;
  struct weir_record* record = &work->event.record;
  const __u64 first = first_holding(&work->stream, record->position), instances = work->stream.instances;
  const __u64 copies = BOUNDED(record->position / work->stream.shift + 1 - first, instances);
  ++count->split;
  count->copies += copies;
  record->first_instance = first % instances;

  volatile int payload_sum = -1;
  int verdict = TC_ACT_SHOT;
  for (__u32 i = 0; i < WEIR_MAX_INSTANCES && i < copies; ++i) {
    const __u32 instance = (first + i) % instances;
    work->hop = known->hops[BOUNDED(instance, WEIR_MAX_INSTANCES - 1)];
    const int direct = work->hop.interface != 0 && skb->cb[WEIR_CB_REQUEST] == WEIR_FROM_WIRE;
    if (direct && payload_sum < 0) payload_sum = add_trailer(skb, work);
    if (!direct || payload_sum < 0 || readdress(skb, work, instance, payload_sum) != 0) {
      record->instances |= 1ULL << (instance % WEIR_MAX_INSTANCES);
    } else if (i + 1 == copies) {
      verdict = bpf_redirect(work->hop.interface, 0);
    } else if (bpf_clone_redirect(skb, work->hop.interface, 0) != 0) {
      ++count->lost;
    }
  }
  if (record->instances != 0) send_up(&work->event, count, WEIR_EVENT, work->bytes);
  return verdict;
}
