-- A Tasmota plug nests its readings under ENERGY, and stamps them in its own local time with no zone.
CREATE RULE plug_hours AS
  SELECT plug, window_start, max(ENERGY.Power) AS peak_watts, last(ENERGY.Total) AS total_kwh
  FROM topic('tele/{plug}/SENSOR', time => Time, zone => 'Europe/Vienna')
  GROUP BY plug, tumble('1h')
  INTO topic('energy/{plug}');

-- Its last will is bare text.
CREATE RULE plug_offline AS
  SELECT plug, event_time FROM topic('tele/{plug}/LWT') WHERE value = 'Offline'
  INTO topic('offline/{plug}');
