-- A thermostat. The sensor sends a bare number, and the relay takes the bare text ON or OFF.
CREATE RULE heating AS
  SELECT room, CASE alarm WHEN 'raised' THEN 'ON' ELSE 'OFF' END AS value
  FROM (SELECT room, value AS temp FROM topic('rooms/{room}/temperature'))
  ALARM BY room WHEN temp < 19 CLEAR WHEN temp > 21
  INTO topic('rooms/{room}/heater/set', format => 'text', qos => 1);
