-- Hourly water use from a running total that starts again at zero when the meter restarts.
-- For a register that overflows instead, write counter_delta(litres, wrap => 65536).
CREATE STREAM steps AS
  SELECT meter, counter_delta(litres) OVER (PARTITION BY meter) AS used FROM topic('water/{meter}');

CREATE RULE hourly_use AS
  SELECT meter, window_start, sum(used) AS litres
  FROM steps GROUP BY meter, tumble('1h')
  INTO topic('usage/{meter}');
