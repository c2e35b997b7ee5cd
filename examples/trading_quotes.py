#!/usr/bin/python3
"""Print a capture of made-up quotes for trading.sql: 2,836 symbols, a few of them busy."""

import argparse
import json
import random

SYMBOLS = 2836


def symbol_weights() -> list[float]:
    """Zipf's law, softened so that the busiest symbol has about 3% of the quotes."""
    return [1 / (rank + 5.5) for rank in range(SYMBOLS)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quotes", type=int, default=1_000_000)
    parser.add_argument("--rate", type=float, default=20_000, help="quotes a second")
    options = parser.parse_args()
    chance = random.Random(1)
    prices = [chance.uniform(10, 500) for _ in range(SYMBOLS)]
    for index, symbol in enumerate(chance.choices(range(SYMBOLS), symbol_weights(), k=options.quotes)):
        seconds = round(index / options.rate, 6)
        prices[symbol] *= 1 + chance.gauss(0, 0.0005)
        quote = {"seconds": seconds, "bid": round(prices[symbol], 2), "ask": round(prices[symbol] + 0.02, 2)}
        message = {"tst": 1_700_000_000 + seconds, "topic": f"quotes/S{symbol}", "payload": json.dumps(quote)}
        print(json.dumps(message))


if __name__ == "__main__":
    main()
