-- Report a command that gets no reply with its id within ten seconds.
CREATE RULE no_reply AS
  SELECT c.pump, c.id, c.event_time AS sent
  FROM topic('pumps/{pump}/command') AS c
  LEFT JOIN topic('pumps/{pump}/reply') AS r
    ON r.pump = c.pump AND r.id = c.id
    AND r.event_time BETWEEN c.event_time AND c.event_time + INTERVAL 10 SECOND
  WHERE r.id IS NULL
  INTO topic('unanswered/{pump}', qos => 1);
