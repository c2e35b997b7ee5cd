-- The service's streams and rules. After a change: systemctl reload weir
-- The language is in /usr/share/doc/weir/docs/sql.md. For example:

--CREATE RULE too_hot AS
--  SELECT device, alarm, event_time, temp FROM topic('plant/{device}')
--  ALARM BY device WHEN temp > 90 FOR '5s' CLEAR WHEN temp < 85
--  INTO topic('alarms/{device}', qos => 1);
