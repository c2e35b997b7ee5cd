-- Fits a line to each symbol's last 1,000 quotes, again after every 25.
-- The rule states a latency and no parallelism: Weir finds the replicas.
--
--   weir serve examples/trading.sql
--   examples/trading_quotes.py | weir replay -
--   weir sub -t 'trends/#'
--   weir status trend

CREATE STREAM quotes AS
  SELECT symbol, seconds, (bid + ask) / 2 AS price FROM topic('quotes/{symbol}');

CREATE RULE trend AS
  SELECT symbol,
         regr_slope(price, seconds) AS slope,
         regr_intercept(price, seconds) AS intercept,
         median(price) AS typical,
         last(price) AS price
  FROM quotes
  GROUP BY symbol, hop(rows => 1000, every => 25)
  INTO topic('trends/{symbol}')
  WITH (latency => '20ms');
