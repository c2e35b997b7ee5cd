-- Report a sensor that has said nothing for five minutes. The table lists those that should exist,
-- so one that has never reported is noticed too.
CREATE TABLE installed AS SELECT sensor FROM 'installed.csv' KEY sensor;

CREATE RULE gone_quiet AS
  SELECT sensor, alarm, event_time, battery
  FROM topic('sensors/{sensor}')
  ALARM BY sensor WHEN SILENT FOR '5m' EXPECT installed
  INTO topic('quiet/{sensor}', qos => 1, retain => true);
