R"p4(// Weir's filter, window splitter and detector for v1model, written by `weir offload p4`. Format 1.
// Only the datagram's shape is compiled in. Rules, windows and addresses are table entries.
#include <core.p4>
#include <v1model.p4>

#define BODY_BYTES ${body_bytes}
#define CELLS ${cells}
#define TABLE_SIZE ${table_size}

typedef bit<64> word_t;
typedef bit<16> field_t;        // A field's number, from 1; 0 is none.
typedef bit<128> reciprocal_t;  // Of d: the ceiling of 2^120 / d.

const word_t SIGN = 0x8000000000000000;
const word_t TICK_MICROS = 10000;
const bit<16> FLOOD_GROUP = 1;
const bit<32> SERVER_SESSION = 1;
const bit<32> INGRESS_CLONE = 1;

enum bit<8> Stage { Pass = 0, SplitByCount = 1, SplitByTime = 2, Aggregate = 3, Pattern = 4, Drop = 5 }
enum bit<8> Kind { Bare = 0, Event = 3, Summary = 4, Match = 5, Untimely = 7, Tick = 9 }
enum bit<8> Fold { Sum = 0, SignedMin = 1, UnsignedMin = 2, Max = 3, First = 4, Last = 5 }
// The indices of the counter `tally`.
enum bit<32> Tally { Received = 0, Left = 1, Dropped = 2, Passed = 3, Split = 4, Absorbed = 5, Detected = 6,
                     Untimely = 7, NoCell = 8 }

header ethernet_t { bit<48> destination; bit<48> source; bit<16> type; }
header ipv4_t {
    bit<8> version_and_length; bit<8> service; bit<16> length; bit<16> id; bit<2> flags; bit<14> fragment;
    bit<8> ttl; bit<8> protocol; bit<16> checksum; bit<32> source; bit<32> destination;
}
header udp_t { bit<16> source; bit<16> destination; bit<16> length; bit<16> checksum; }
// In parts, since BMv2 shifts by 256 bits at most.
${body_types}header body_t {${body_members} }
header number_t { word_t value; }
header trailer_t {
    bit<32> rule; word_t key; word_t position; word_t arrival; bit<8> instance; bit<8> kind; bit<8> magic;
    bit<8> version;
}

struct headers_t {
    ethernet_t ethernet;
    ipv4_t ipv4;
    udp_t udp;
    body_t[7] held;  // A match's earlier events, oldest first.
    body_t body;
    number_t[7] summary;
    trailer_t trailer;
}

// Big-endian, and with a sign bit flipped, so that a range of values is a range of bits.
struct fields_t {
${field_members}}

struct stream_t {
    bit<32> generation; bit<32> first_cell; bit<32> cell_mask; bit<32> rule; Stage stage; field_t key;
    word_t size; word_t shift; bit<8> instances; reciprocal_t per_shift; reciprocal_t per_instances;
}

struct metadata_t {
    bit<16> zero;
    Kind kind;
    bit<32> rule;
    word_t key;
    word_t position;
    bit<16> message_bytes;
    bit<8> first_instance;
    bit<8> instances;
}

// Exact, since the dividend times the divisor is under 2^120.
word_t divide(in word_t dividend, in reciprocal_t reciprocal) {
    return (word_t)(((bit<192>)dividend * (bit<192>)reciprocal) >> 120);
}

parser Parse(packet_in packet, out headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.type) { 0x0800: ipv4; default: accept; }
    }
    state ipv4 {
        packet.extract(hdr.ipv4);
        transition select(hdr.ipv4.version_and_length, hdr.ipv4.fragment, hdr.ipv4.protocol) {
            (0x45, 0, 17): udp;
            default: accept;
        }
    }
    state udp {
        packet.extract(hdr.udp);
        // The stated length decides, since a short frame is padded.
        transition select((bit<1>)(hdr.udp.length >= 8 + BODY_BYTES)) { 1: body; default: accept; }
    }
    state body {
        packet.extract(hdr.body);
        transition accept;
    }
}

control Verify(inout headers_t hdr, inout metadata_t meta) {
    apply {
        // Summed with their checksums, sound headers give 0. That also suits UDP's 0 written as 0xffff.
        verify_checksum(hdr.body.isValid(),
            {hdr.ipv4.version_and_length, hdr.ipv4.service, hdr.ipv4.length, hdr.ipv4.id, hdr.ipv4.flags,
             hdr.ipv4.fragment, hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.checksum, hdr.ipv4.source,
             hdr.ipv4.destination},
            meta.zero, HashAlgorithm.csum16);
        verify_checksum_with_payload(hdr.body.isValid() && hdr.udp.checksum != 0,
            {hdr.ipv4.source, hdr.ipv4.destination, 8w0, hdr.ipv4.protocol, hdr.udp.length, hdr.udp.source,
             hdr.udp.destination, hdr.udp.length, hdr.udp.checksum, ${body_parts}},
            meta.zero, HashAlgorithm.csum16);
    }
}

control ReadFields(in body_t body, out fields_t fields) {
    apply {
${field_reads}    }
}

// A field's value, extended by its sign. An unsigned one of 2^63 or more is NULL, which is -1.
control Pick(in fields_t fields, in field_t number, out word_t value) {
    apply {
        value = 0;
${field_picks}    }
}

// Each entry is one term of a rule's condition: a range for every field.
control Condition(in bit<32> rule, in fields_t fields, out bit<1> holds) {
    action hold() { holds = 1; }
    table terms {
        key = {
            rule: exact;
${field_keys}        }
        actions = { hold; NoAction; }
        size = TABLE_SIZE;
    }
    apply {
        holds = 0;
        terms.apply();
    }
}

// The time field in microseconds. `limit` is the first count that no date has.
control ReadTime(in word_t count, in word_t micros_per_count, in bit<1> by_magnitude, in word_t limit,
                 out word_t time, out bool timely) {
    apply {
        word_t unit = micros_per_count;  // 0 for nanoseconds.
        timely = count < limit;
        if (by_magnitude == 1) {
            if (count < 100000000000) { unit = 1000000; }
            else if (count < 100000000000000) { unit = 1000; }
            else if (count < 100000000000000000) { unit = 1; }
            // These may spell a date, such as 20250311081506.
            if (count >= 19000000000000 && count < 22000000000000) { timely = false; }
        }
        time = count * unit;
        if (unit == 0) { time = divide(count, (1 << 120) / 1000 + 1); }
    }
}

// The server's clock must move though it sees no events, so now and then it is sent one.
control Ticker(in word_t time, in word_t switch_time, inout bool due) {
    register<word_t>(1) last_time;
    register<word_t>(1) last_switch_time;
    apply {
        word_t then;
        word_t switch_then;
        last_time.read(then, 0);
        last_switch_time.read(switch_then, 0);
        // The switch's own clock sees to it that one time far ahead does not silence the ticks.
        if (time >= then + TICK_MICROS || switch_time >= switch_then + TICK_MICROS) {
            due = true;
            last_time.write(0, time);
            last_switch_time.write(0, switch_time);
        }
    }
}

// A key's cell goes by its low bits, and is kept by the first key to come. A cell of another generation
// belonged to a rule that has gone, so nothing ever needs clearing.
control Claim(in stream_t stream, in word_t key, out bit<32> cell, out bool fresh, out bool owned) {
    register<bit<32>>(CELLS) generations;
    register<word_t>(CELLS) keys;
    apply {
        bit<32> generation;
        word_t owner;
        cell = stream.first_cell + ((bit<32>)key & stream.cell_mask);
        generations.read(generation, cell);
        keys.read(owner, cell);
        fresh = generation != stream.generation;
        owned = fresh || owner == key;
        if (fresh) {
            generations.write(cell, stream.generation);
            keys.write(cell, key);
        }
    }
}

// The windows that hold an event.
struct windows_t {
    word_t oldest;
    word_t overlap;
    bit<8> oldest_instance;
    bool newest_opens;
    bool oldest_closes;
}

// Count windows open and close in turn, so following them takes only additions.
control CountWindows(in stream_t stream, in bit<32> cell, in bool fresh, in word_t position, out windows_t now) {
    register<word_t>(CELLS) next_start;
    register<word_t>(CELLS) oldest_start;
    register<word_t>(CELLS) oldest;
    register<word_t>(CELLS) overlap;
    register<bit<8>>(CELLS) oldest_instance;
    apply {
        word_t opens_at = 0;
        word_t opened_at = 0;
        now = {0, 0, 0, false, false};
        if (!fresh) {
            next_start.read(opens_at, cell);
            oldest_start.read(opened_at, cell);
            oldest.read(now.oldest, cell);
            overlap.read(now.overlap, cell);
            oldest_instance.read(now.oldest_instance, cell);
        }
        if (position == opens_at) {
            now.newest_opens = true;
            now.overlap = now.overlap + 1;
            opens_at = opens_at + stream.shift;
        }
        windows_t next = now;
        if (position + 1 == opened_at + stream.size) {
            now.oldest_closes = true;
            opened_at = opened_at + stream.shift;
            next.oldest = now.oldest + 1;
            next.overlap = now.overlap - 1;
            next.oldest_instance = now.oldest_instance + 1;
            if (next.oldest_instance == stream.instances) { next.oldest_instance = 0; }
        }
        next_start.write(cell, opens_at);
        oldest_start.write(cell, opened_at);
        oldest.write(cell, next.oldest);
        overlap.write(cell, next.overlap);
        oldest_instance.write(cell, next.oldest_instance);
    }
}

// Time windows come from the event's time alone, so neither gaps nor disorder can make them drift.
control TimeWindows(in stream_t stream, in word_t time, out windows_t now) {
    apply {
        now = {0, 0, 0, false, false};
        if (time >= stream.size) { now.oldest = divide(time - stream.size, stream.per_shift) + 1; }
        now.overlap = divide(time, stream.per_shift) + 1 - now.oldest;
        word_t rounds = divide(now.oldest, stream.per_instances);
        now.oldest_instance = (bit<8>)(now.oldest - rounds * (word_t)stream.instances);
    }
}

struct operand_t { Fold fold; word_t value; }
struct operands_t { operand_t a; operand_t b; operand_t c; operand_t d; operand_t e; operand_t f; }
struct totals_t { bit<192> abc; bit<192> def; }

control Total(in operand_t operand, in bool opens, inout word_t total) {
    apply {
        if (opens || operand.fold == Fold.Last ||
            (operand.fold == Fold.UnsignedMin && operand.value < total) ||
            (operand.fold == Fold.SignedMin && (operand.value ^ SIGN) < (total ^ SIGN)) ||
            (operand.fold == Fold.Max && (operand.value ^ SIGN) > (total ^ SIGN))) {
            total = operand.value;
        } else if (operand.fold == Fold.Sum) {
            total = total + operand.value;
        }
    }
}

// Window w keeps its totals in slot w mod 8.
control Slot(in bit<32> cell, in windows_t now, in operands_t operands, inout totals_t closed)(bit<3> number) {
    register<bit<192>>(CELLS) abc;
    register<bit<192>>(CELLS) def;
    Total() total;
    apply {
        word_t rank = (word_t)(number - (bit<3>)now.oldest);
        if (rank < now.overlap) {
            bool opens = now.newest_opens && rank + 1 == now.overlap;
            totals_t all;
            abc.read(all.abc, cell);
            def.read(all.def, cell);
            total.apply(operands.a, opens, all.abc[63:0]);
            total.apply(operands.b, opens, all.abc[127:64]);
            total.apply(operands.c, opens, all.abc[191:128]);
            total.apply(operands.d, opens, all.def[63:0]);
            total.apply(operands.e, opens, all.def[127:64]);
            total.apply(operands.f, opens, all.def[191:128]);
            abc.write(cell, all.abc);
            def.write(cell, all.def);
            if (rank == 0) { closed = all; }
        }
    }
}

control Summarise(inout headers_t hdr, inout metadata_t meta, in fields_t fields, in bit<32> cell,
                  in windows_t now) {
    bit<8> count = 0;
    operands_t operands = {{Fold.Sum, 0}, {Fold.Sum, 0}, {Fold.Sum, 0}, {Fold.Sum, 0}, {Fold.Sum, 0}, {Fold.Sum, 0}};
    bit<96> numbers = 0;
    action take(bit<8> how_many, bit<48> folds, bit<96> field_numbers) {
        count = how_many;
        numbers = field_numbers;
        operands.a.fold = (Fold)folds[7:0];
        operands.b.fold = (Fold)folds[15:8];
        operands.c.fold = (Fold)folds[23:16];
        operands.d.fold = (Fold)folds[31:24];
        operands.e.fold = (Fold)folds[39:32];
        operands.f.fold = (Fold)folds[47:40];
    }
    table aggregates {
        key = { meta.rule: exact; }
        actions = { take; NoAction; }
        size = TABLE_SIZE;
    }
    Pick() pick;
    Slot(0) slot0; Slot(1) slot1; Slot(2) slot2; Slot(3) slot3;
    Slot(4) slot4; Slot(5) slot5; Slot(6) slot6; Slot(7) slot7;
    apply {
        aggregates.apply();
        pick.apply(fields, numbers[15:0], operands.a.value);
        pick.apply(fields, numbers[31:16], operands.b.value);
        pick.apply(fields, numbers[47:32], operands.c.value);
        pick.apply(fields, numbers[63:48], operands.d.value);
        pick.apply(fields, numbers[79:64], operands.e.value);
        pick.apply(fields, numbers[95:80], operands.f.value);
        totals_t closed = {0, 0};
        slot0.apply(cell, now, operands, closed);
        slot1.apply(cell, now, operands, closed);
        slot2.apply(cell, now, operands, closed);
        slot3.apply(cell, now, operands, closed);
        slot4.apply(cell, now, operands, closed);
        slot5.apply(cell, now, operands, closed);
        slot6.apply(cell, now, operands, closed);
        slot7.apply(cell, now, operands, closed);
        if (now.oldest_closes) {
            meta.kind = Kind.Summary;
            meta.position = now.oldest;
            meta.message_bytes = 8 + 8 * (bit<16>)count;
            hdr.body.setInvalid();
            hdr.summary[0] = {0};  // The first arrival, which a switch cannot tell.
            if (count > 0) { hdr.summary[1] = {closed.abc[63:0]}; }
            if (count > 1) { hdr.summary[2] = {closed.abc[127:64]}; }
            if (count > 2) { hdr.summary[3] = {closed.abc[191:128]}; }
            if (count > 3) { hdr.summary[4] = {closed.def[63:0]}; }
            if (count > 4) { hdr.summary[5] = {closed.def[127:64]}; }
            if (count > 5) { hdr.summary[6] = {closed.def[191:128]}; }
        }
    }
}

// One place in the queue of a key's latest events: it takes `moving`, and gives what it had.
control Held(in bit<32> cell, in bool released, inout body_t moving, inout body_t into) {
    register<part0_t>(CELLS) heads;
#if BODY_BYTES > 32
    register<part1_t>(CELLS) tails;
#endif
    apply {
        body_t earlier = moving;
        heads.read(earlier.part0, cell);
        heads.write(cell, moving.part0);
#if BODY_BYTES > 32
        tails.read(earlier.part1, cell);
        tails.write(cell, moving.part1);
#endif
        moving = earlier;
        if (released) { into = earlier; }
    }
}

control Match(inout headers_t hdr, inout metadata_t meta, in fields_t fields, in bit<32> cell, in bool fresh) {
    register<bit<8>>(CELLS) states;
    bit<8> current = 0;
    bit<6> symbol = 0;
    bit<8> release = 0;
    action go(bit<8> next, bit<8> events) {
        current = next;
        release = events;
    }
    table transitions {
        key = { meta.rule: exact; current: exact; symbol: exact; }
        actions = { go; }
        const default_action = go(0, 0);
        size = TABLE_SIZE;
    }
    Condition() predicate0; Condition() predicate1; Condition() predicate2;
    Condition() predicate3; Condition() predicate4; Condition() predicate5;
#if BODY_BYTES <= 64
    Held() held0; Held() held1; Held() held2; Held() held3; Held() held4; Held() held5; Held() held6;
#endif
    apply {
        predicate0.apply(meta.rule, fields, symbol[0:0]);
        predicate1.apply(meta.rule, fields, symbol[1:1]);
        predicate2.apply(meta.rule, fields, symbol[2:2]);
        predicate3.apply(meta.rule, fields, symbol[3:3]);
        predicate4.apply(meta.rule, fields, symbol[4:4]);
        predicate5.apply(meta.rule, fields, symbol[5:5]);
        if (!fresh) { states.read(current, cell); }
        transitions.apply();
        states.write(cell, current);
#if BODY_BYTES <= 64
        body_t moving = hdr.body;
        held6.apply(cell, release > 1, moving, hdr.held[6]);
        held5.apply(cell, release > 2, moving, hdr.held[5]);
        held4.apply(cell, release > 3, moving, hdr.held[4]);
        held3.apply(cell, release > 4, moving, hdr.held[3]);
        held2.apply(cell, release > 5, moving, hdr.held[2]);
        held1.apply(cell, release > 6, moving, hdr.held[1]);
        held0.apply(cell, release > 7, moving, hdr.held[0]);
#endif
        if (release > 0) {
            meta.kind = Kind.Match;
            meta.message_bytes = BODY_BYTES * (bit<16>)release;
        }
    }
}

control Inbound(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    counter(9, CounterType.packets) tally;
    register<word_t>(CELLS) positions;

    bit<32> own_address = 0;
    bit<9> server_port = 0;
    field_t selector_field = 0;
    field_t time_field = 0;
    word_t time_unit = 0;
    bit<1> time_by_magnitude = 0;
    word_t time_limit = 0;
    action serve(bit<32> switch_address, bit<9> port, field_t id, field_t clock, word_t micros_per_count,
                 bit<1> by_magnitude, word_t limit) {
        own_address = switch_address;
        server_port = port;
        selector_field = id;
        time_field = clock;
        time_unit = micros_per_count;
        time_by_magnitude = by_magnitude;
        time_limit = limit;
    }
    table source {
        key = { hdr.ipv4.destination: exact; hdr.udp.destination: exact; }
        actions = { serve; NoAction; }
    }

    action send(bit<9> port) { std.egress_spec = port; }
    action multicast(bit<16> group) { std.mcast_grp = group; }
    action drop() { mark_to_drop(std); }
    // Weir's hosts trust what comes from the switch's own address.
    table impostors {
        key = { hdr.ipv4.source: exact; }
        actions = { drop; NoAction; }
    }
    table hosts {
        key = { hdr.ethernet.destination: exact; }
        actions = { send; multicast; }
        const default_action = multicast(FLOOD_GROUP);
    }

    word_t stream_id = 0;
    stream_t stream = {0, 0, 0, 0, Stage.Drop, 0, 0, 0, 0, 0, 0};
    action run(bit<32> generation, bit<32> first_cell, bit<32> cell_mask, bit<32> rule, bit<8> stage, field_t key,
               word_t size, word_t shift, bit<8> instances, reciprocal_t per_shift, reciprocal_t per_instances) {
        stream = {generation, first_cell, cell_mask, rule, (Stage)stage, key, size, shift, instances, per_shift,
                  per_instances};
    }
    table streams {
        key = { stream_id: exact; }
        actions = { run; NoAction; }
        size = TABLE_SIZE;
    }

    bit<8> copies = 0;
    table fan_out {
        key = { meta.instances: exact; meta.first_instance: exact; copies: exact; }
        actions = { multicast; drop; }
        const default_action = drop();
        size = TABLE_SIZE;
    }

    ReadFields() read_fields;
    ReadTime() read_time;
    TimeWindows() time_windows;
    Pick() pick;
    Condition() filter;
    Ticker() ticker;
    Claim() claim;
    CountWindows() count_windows;
    Summarise() summarise;
    Match() match;

    apply {
        fields_t fields;
        word_t count;
        word_t time;
        bool timely;
        windows_t now = {0, 0, 0, false, false};
        if (hdr.udp.isValid()) { source.apply(); }
        read_fields.apply(hdr.body, fields);
        pick.apply(fields, time_field, count);
        read_time.apply(count, time_unit, time_by_magnitude, time_limit, time, timely);

        if (hdr.ipv4.isValid()) {
            if (impostors.apply().hit) { return; }
        }
        if (own_address == 0) {
            hosts.apply();
            return;
        }
        tally.count(Tally.Received);
        std.egress_spec = server_port;
        if (!hdr.body.isValid() || std.checksum_error == 1 || hdr.ipv4.length - 20 != hdr.udp.length ||
            std.packet_length < 14 + (bit<32>)hdr.ipv4.length) {
            tally.count(Tally.Left);
            return;
        }

        bit<1> wanted;
        pick.apply(fields, selector_field, stream_id);
        streams.apply();
        filter.apply(stream.rule, fields, wanted);
        if (wanted == 0) { stream.stage = Stage.Drop; }
        if (stream.stage == Stage.Pass) {
            tally.count(Tally.Passed);
            return;
        }

        pick.apply(fields, stream.key, meta.key);
        meta.rule = stream.rule;
        meta.message_bytes = BODY_BYTES;

        if (stream.stage == Stage.Drop) {
            tally.count(Tally.Dropped);
        } else if (stream.stage == Stage.SplitByTime) {
            if (timely) {
                meta.kind = Kind.Event;
                meta.position = time;
                time_windows.apply(stream, time, now);
            } else {
                meta.kind = Kind.Untimely;
                tally.count(Tally.Untimely);
            }
        } else {
            bit<32> cell;
            bool fresh;
            bool owned;
            claim.apply(stream, meta.key, cell, fresh, owned);
            if (!owned) {
                // Every event of this key goes to the server, which keeps its state.
                tally.count(Tally.NoCell);
                return;
            }
            if (!fresh) { positions.read(meta.position, cell); }
            positions.write(cell, meta.position + 1);
            if (stream.stage == Stage.Pattern) {
                match.apply(hdr, meta, fields, cell, fresh);
            } else {
                count_windows.apply(stream, cell, fresh, meta.position, now);
                if (stream.stage == Stage.Aggregate) {
                    summarise.apply(hdr, meta, fields, cell, now);
                } else {
                    meta.kind = Kind.Event;
                }
            }
            if (meta.kind != Kind.Event) { tally.count(Tally.Absorbed); }
            if (meta.kind == Kind.Summary || meta.kind == Kind.Match) { tally.count(Tally.Detected); }
        }

        if (time_field != 0) {
            bool due = !timely;
            if (timely) { ticker.apply(time, (word_t)std.ingress_global_timestamp, due); }
            if (due) { clone(CloneType.I2E, SERVER_SESSION); }
        }
        if (meta.kind == Kind.Bare) {
            drop();
        } else if (meta.kind == Kind.Event) {
            tally.count(Tally.Split);
            meta.first_instance = now.oldest_instance;
            meta.instances = stream.instances;
            copies = stream.instances;
            if (now.overlap < (word_t)copies) { copies = (bit<8>)now.overlap; }
            fan_out.apply();
        }
    }
}

control Outbound(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t std) {
    action sign(bit<32> address) { hdr.ipv4.source = address; }
    table sender {
        actions = { sign; NoAction; }
    }
    action address(bit<48> mac, bit<32> ip, bit<16> port) {
        hdr.ethernet.destination = mac;
        hdr.ipv4.destination = ip;
        hdr.udp.destination = port;
    }
    // An instance with no entry is in the server, to which the datagram is addressed already.
    table instances {
        key = { hdr.trailer.instance: exact; }
        actions = { address; NoAction; }
    }
    apply {
        if (std.instance_type == INGRESS_CLONE) { meta = {0, Kind.Tick, 0, 0, 0, BODY_BYTES, 0, 0}; }
        if (meta.kind == Kind.Bare) {
            if (std.egress_port == std.ingress_port) { mark_to_drop(std); }
            return;
        }
        hdr.trailer = {meta.rule, meta.key, meta.position, 0, 0, (bit<8>)meta.kind, ${wire_magic}, ${wire_version}};
        if (meta.kind == Kind.Event) {
            // A group's copies are numbered from 0.
            bit<8> instance = meta.first_instance + (bit<8>)std.egress_rid;
            if (instance >= meta.instances) { instance = instance - meta.instances; }
            hdr.trailer.instance = instance;
            instances.apply();
        }
        sender.apply();
        hdr.udp.length = 8 + meta.message_bytes + 32;
        hdr.udp.checksum = 0;
        hdr.ipv4.length = 20 + hdr.udp.length;
        // Whatever followed the body would now follow the trailer.
        truncate(14 + (bit<32>)hdr.ipv4.length);
    }
}

control Update(inout headers_t hdr, inout metadata_t meta) {
    apply {
        update_checksum(hdr.trailer.isValid(),
            {hdr.ipv4.version_and_length, hdr.ipv4.service, hdr.ipv4.length, hdr.ipv4.id, hdr.ipv4.flags,
             hdr.ipv4.fragment, hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.source, hdr.ipv4.destination},
            hdr.ipv4.checksum, HashAlgorithm.csum16);
    }
}

control Emit(packet_out packet, in headers_t hdr) {
    apply { packet.emit(hdr); }
}

V1Switch(Parse(), Verify(), Inbound(), Outbound(), Update(), Emit()) main;
)p4"
