-- From Gen2 on, a Shelly notifies only the fields that changed, under names such as "switch:0".
-- latest() fills in the others, so each output is the whole state.
CREATE RULE shelly_state AS
  SELECT device, event_time,
         latest(params."switch:0".output) OVER (PARTITION BY device) AS is_on,
         latest(params."switch:0".apower) OVER (PARTITION BY device) AS watts
  FROM topic('{device}/events/rpc', time => params.ts)
  WHERE method = 'NotifyStatus' AND params."switch:0" IS NOT NULL
  INTO topic('state/{device}', retain => true);
