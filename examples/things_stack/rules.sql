-- An uplink from The Things Stack has the formatter's fields, the raw frame in base64, and a list of
-- the gateways that heard it. Fields that are zero are left out, as the first f_cnt is.
CREATE STREAM uplinks AS
  SELECT device, uplink_message AS up FROM topic('v3/+/devices/{device}/up', time => received_at);

CREATE RULE soil AS
  SELECT device, event_time, coalesce(up.f_cnt, 0) AS frame, up.decoded_payload.moisture,
         read_uint_be(from_base64(up.frm_payload), 0, 2) AS millivolts
  FROM uplinks
  INTO topic('soil/{device}');

CREATE RULE coverage AS
  SELECT heard.gateway_ids.gateway_id AS gateway, count(*) AS uplinks, min(heard.rssi) AS weakest
  FROM uplinks, unnest(up.rx_metadata) AS heard
  GROUP BY gateway, tumble('1h')
  INTO topic('coverage/{gateway}');
