"""Random input that is out of order, and a model of which rows a source accepts."""
import collections

from running import query, write_lines

Row = collections.namedtuple("Row", "t k v n")  # Event time, key, value, and place in the input.
KINDS = ["finished file", "streamed file", "capture"]


class Stream:
    """`rows` are the accepted ones, in time order. Timers due by `end` fire."""

    def __init__(self, folder, rng, kind, count=120):
        self.folder, self.kind, self.flags = folder, kind, []
        self.lateness = rng.choice([0, 3, 10])
        arrival, arrivals = 1000, []
        for number in range(count):
            arrival += rng.choice([0, 0, 1, 1, 2, 3, 25 if rng.random() < 0.2 else 1])
            time = arrival - rng.choice([0, 0, 0, 1, 2, 5, 12, -2])
            arrivals.append((arrival, Row(time, rng.choice("abc"), rng.choice([None, *range(8)]), number)))
        self.write(arrivals)
        self.rows = sorted(self.accept(arrivals), key=lambda row: row.t)

    def write(self, arrivals):
        write_lines(self.folder / "rows.jsonl", [row._asdict() for _, row in arrivals])
        options = "" if self.kind == "finished file" else f", lateness => '{self.lateness}s'"
        self.source = f"file('rows.jsonl', time => t{options})"
        if self.kind == "capture":
            messages = [{"tst": arrival, "topic": "t", "payload": row._asdict()} for arrival, row in arrivals]
            write_lines(self.folder / "capture.jsonl", messages)
            self.source, self.flags = f"topic('t', time => t{options})", ["--replay", "capture.jsonl"]

    def accept(self, arrivals):
        live = self.kind == "capture"
        clock, highest, highest_arrival, accepted = 0, None, None, []
        for arrival, row in arrivals:
            if live and highest is not None:
                clock = max(clock, highest + arrival - highest_arrival)
            if self.kind == "finished file" or row.t >= clock - self.lateness:
                accepted.append(row)
            credible = min(row.t, arrival) if live else row.t
            if highest is None or credible > highest:
                highest, highest_arrival = credible, arrival
            clock = max(clock, highest)
        self.end = max(clock, *(row.t for _, row in arrivals))
        return accepted

    def by_key(self):
        return [(key, [row for row in self.rows if row.k == key]) for key in "abc"]

    def run(self, sql):
        return query(self.folder, f"CREATE STREAM s AS SELECT * FROM {self.source}; {sql}", *self.flags)

    def run_by_key(self, sql):
        """Sorted by the first column alone, so that each key's rows stay in the order they came."""
        return sorted(self.run(sql), key=lambda row: row[0])
