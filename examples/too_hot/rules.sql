-- Raise an alarm when an oven has been above 90 for a minute. A short peak raises nothing, and the
-- lower threshold for clearing keeps a reading near 90 from raising it again and again.
CREATE RULE too_hot AS
  SELECT oven, alarm, event_time, temp
  FROM topic('ovens/{oven}')
  ALARM BY oven WHEN temp > 90 FOR '1m' CLEAR WHEN temp < 85
  INTO topic('alarms/{oven}', qos => 1, retain => true);
