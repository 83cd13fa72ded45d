import pytest

from edgeface.mqtt.link import Link
from edgeface.mqtt.options import MqttOptions


@pytest.fixture
def start_link():
    links = []

    def start(url, device="front-door", wake=lambda: None, replay=False, wait=True, **options):
        link = Link(MqttOptions(broker=url, device=device, **options), device, wake, replay)
        links.append(link)
        link.start()
        assert not wait or link.wait_connected(30), link.problem
        return link

    yield start
    for link in links:
        link.stop()
