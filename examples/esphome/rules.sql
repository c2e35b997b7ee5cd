-- ESPHome gives each sensor a topic, and sends its value bare. Gather a node's into one row a minute.
CREATE RULE climate AS
  SELECT node, window_start,
         avg(value) FILTER (WHERE sensor = 'temperature') AS temperature,
         avg(value) FILTER (WHERE sensor = 'humidity') AS humidity
  FROM topic('{node}/sensor/{sensor}/state')
  GROUP BY node, tumble('1m')
  INTO topic('climate/{node}');
