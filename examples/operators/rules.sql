-- weir serve rules.sql -c weir.toml
CREATE STREAM readings AS SELECT device, temp FROM topic('plant/{device}');

CREATE RULE totals AS
  SELECT device, count, total / count AS mean FROM tally(readings, field => 'temp')
  INTO topic('totals/{device}', qos => 1);

CREATE RULE smoothed AS
  SELECT device, level FROM smooth(readings, field => 'temp', weight => 0.5)
  INTO topic('smoothed/{device}', qos => 1);
