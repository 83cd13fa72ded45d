from functools import partial

import pytest

from edgeface.mqtt.link import Link
from edgeface.mqtt.options import MqttOptions
from edgeface.mqtt.signing import read_key


@pytest.fixture
def start_link(tmp_path):
    links = []

    def start(
        url,
        device="front-door",
        wake=lambda: None,
        replay=False,
        wait=True,
        may_accept=lambda: True,
        **options,
    ):
        options = MqttOptions(broker=url, device=device, **options)
        link = Link(
            options, device, wake, replay, key=partial(read_key, tmp_path), may_accept=may_accept
        )
        links.append(link)
        link.start()
        assert not wait or link.wait_connected(30), link.problem
        return link

    yield start
    for link in links:
        link.stop()
