-- Each reading is in four sliding windows, which five instances take in turn. An instance is sent only what the
-- layout covers, so `skip 16` keeps the tag by which `weir probe` knows its packets.
CREATE RULE smooth AS
  SELECT sensor, median(level) AS level
  FROM udp('10.78.0.1:9000', format => 'binary', layout => 'sensor u16, level i32, skip 16')
  GROUP BY sensor, hop(rows => 4, every => 1)
  INTO topic('smooth/{sensor}') WITH (instances => 5);
