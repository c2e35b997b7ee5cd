"""An ordinary MQTT client on each host of the testbed."""

import json
import threading
from collections import Counter
from typing import Any, Callable, Iterable

import paho.mqtt.client as mqtt  # type: ignore[import]

from testbed import HOSTS, PATIENCE, Testbed, wait_for

Event = dict[str, Any]  # The payload, which has a unique "id".
IN_FLIGHT = 50  # QoS 0 has no back-pressure, and a switch in user space has room for few packets.


class Clients:
    def __init__(self, testbed: Testbed) -> None:
        self.received = {host: Counter[int]() for host in HOSTS}
        self.greetings: set[str] = set()
        self.rounds = 0
        self.arrival = threading.Condition()
        self.paho = {host: self.connect(testbed, host) for host in HOSTS}

    def connect(self, testbed: Testbed, host: str) -> Any:
        client = mqtt.Client(host, userdata=host)
        client.on_message = self.on_message
        with testbed.inside(host):
            client.connect("127.0.0.1", keepalive=600)
            client.loop_start()
        testbed.callback(client.loop_stop)
        testbed.callback(client.disconnect)
        return client

    def on_message(self, _: Any, host: str, message: Any) -> None:
        with self.arrival:
            if message.topic.startswith("hello/"):
                self.greetings.add(f"{message.topic} {message.payload.decode()} {host}")
            else:
                self.received[host][json.loads(message.payload)["id"]] += 1
            self.arrival.notify()

    def subscribe(self, conditions: dict[str, list[str]], topics: str = "plant/#") -> None:
        """Returns once the whole cluster knows, which a later subscription of each host shows."""
        self.rounds += 1
        topic = f"hello/{self.rounds}"
        for host, its_own in conditions.items():
            self.paho[host].subscribe(
                [*((f"$where/{condition}/{topics}", 0) for condition in its_own), (topic, 0)]
            )

        def all_greeted() -> bool:
            missing = {
                source
                for source in HOSTS
                for host in conditions
                if f"{topic} {source} {host}" not in self.greetings
            }
            for source in missing:
                self.paho[source].publish(topic, source)
            return not missing

        wait_for(all_greeted, "the subscriptions to spread")

    def publish(
        self,
        events: Iterable[tuple[str, Event]],
        wants: Callable[[str, Event], bool],
        topic: str = "plant/line",
        qos: int = 0,
    ) -> int:
        """Sends each event from its host, waits for the deliveries that are due, and counts them."""
        awaited: list[tuple[str, int]] = []
        deliveries = 0
        for count, (source, event) in enumerate(events, 1):
            self.paho[source].publish(topic, json.dumps(event), qos)
            awaited += [(host, event["id"]) for host in HOSTS if wants(host, event)]
            if count % IN_FLIGHT == 0:
                deliveries += self.await_all(awaited)
        return deliveries + self.await_all(awaited)

    def await_all(self, awaited: list[tuple[str, int]]) -> int:
        count = len(awaited)
        with self.arrival:
            while awaited:
                host, number = awaited.pop()
                if not self.arrival.wait_for(lambda: number in self.received[host], PATIENCE):
                    raise TimeoutError(f"event {number} did not reach {host}")
        return count
