-- Zigbee2MQTT publishes a flat object for each device, and takes commands as JSON on .../set.
-- Switch the hall light with its motion sensor, which repeats its state with each report.
CREATE RULE hall_light AS
  SELECT CASE WHEN occupancy THEN 'ON' ELSE 'OFF' END AS state
  FROM topic('zigbee2mqtt/hall_motion')
  QUALIFY changed(occupancy) OVER ()
  INTO topic('zigbee2mqtt/hall_light/set');

-- Devices on mains power have no battery field, and NULL raises nothing.
CREATE RULE low_battery AS
  SELECT device, alarm, battery FROM topic('zigbee2mqtt/{device}')
  ALARM BY device WHEN battery < 15 CLEAR WHEN battery > 50
  INTO topic('batteries/{device}', retain => true);
