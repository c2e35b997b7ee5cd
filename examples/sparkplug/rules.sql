-- Sparkplug B: each metric is a row. Data messages carry only an alias, so the filter must cover the
-- births that name it. The capture has an NBIRTH, a DBIRTH (Pressure, alias 1, 4.5), two DDATA (5.25
-- and 6.5) and an NDEATH.
CREATE STREAM metrics AS SELECT * FROM topic('spBv1.0/dairy/#', format => 'sparkplug');

CREATE RULE high_pressure AS
  SELECT device, name, value FROM metrics
  WHERE message_type = 'DDATA' AND name = 'Pressure' AND value > 6
  INTO topic('pressure/{device}');

CREATE RULE node_lost AS
  SELECT edge_node, event_time FROM metrics WHERE message_type = 'NDEATH'
  INTO topic('lost/{edge_node}');
