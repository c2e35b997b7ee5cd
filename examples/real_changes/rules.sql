-- Forward a level only when it has moved by more than 2 since it was last forwarded, and at least
-- every ten minutes. Forward a valve's state only when it differs from the one before.
CREATE RULE level_moves AS
  SELECT tank, level FROM topic('tanks/{tank}')
  QUALIFY deadband(level, 2, heartbeat => '10m') OVER (PARTITION BY tank)
  INTO topic('changes/{tank}/level');

CREATE RULE valve_changes AS
  SELECT valve, value FROM topic('valves/{valve}')
  QUALIFY changed(value) OVER (PARTITION BY valve)
  INTO topic('changes/{valve}/state');
