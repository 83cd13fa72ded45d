"""Doors with no camera: a real gallery, log and site service each."""

from contextlib import ExitStack

from edgeface.gallery.log import DecisionLog
from edgeface.gallery.store import Gallery
from edgeface.mqtt.options import MqttOptions
from edgeface.site import membership
from edgeface.site.messages import SiteTopics
from edgeface.site.service import SiteService
from edgeface.site.status import Snapshot, read_status, save_snapshot
from tests.brokers import wait_until
from tests.gallery.samples import enrol

KEY = "model"


class Door:
    def __init__(self, club, device, folder=None):
        self.folder = club.folder / (folder or device)
        self.gallery, self.log = Gallery(self.folder), DecisionLog(self.folder)
        self.device, self._club, self.site = device, club, None

    def start(self, key=KEY, url=None, connections=lambda: 0, **options):
        options = MqttOptions(broker=url or self._club.broker.url, **options)
        self.site = SiteService(self.gallery, self.log, options, key, connections=connections)
        self.site.start()
        self._club.callback(self.site.stop)
        return self

    def stop(self):
        self.site.stop()
        wait_until(lambda: not self.status["running"])

    @property
    def status(self):
        return read_status(self.gallery)

    @property
    def problem(self):
        return self.site.problem or ""

    @property
    def people(self):
        return {copy.person.name: copy for copy in self.gallery.copies()}

    def ready(self):
        wait_until(lambda: self.site.caught_up)
        return self


class Club(ExitStack):
    def __init__(self, folder, broker):
        super().__init__()
        self.folder, self.broker = folder, broker
        self.source = Door(self, "front")
        self.gallery = self.source.gallery
        site = membership.create(self.gallery, "club", "front")
        save_snapshot(self.source.folder, Snapshot(site_id=site.site_id))
        self.topics = SiteTopics(site.site_id)
        for name in "Ada Lovelace", "Bo":
            enrol(self.gallery, name)

    def invited(self, device):
        door = Door(self, device)
        membership.join(door.gallery, membership.invite(self.source.gallery, device), False)
        return door

    def running(self, *devices, **options):
        doors = [self.invited(device) for device in devices]
        for door in self.source, *doors:
            door.start(**options)
        self.settle(*doors)
        return doors

    def settle(self, *doors):
        """Wait until these doors hold the source's gallery, and both sides know it."""

        def is_settled(door):
            states = {each["device"]: each["state"] for each in self.source.status["doors"]}
            is_known = states.get(door.device) == "current" == door.status["doors"][0]["state"]
            return is_known and door.site.caught_up and door.people == self.source.people

        try:
            wait_until(lambda: all(map(is_settled, doors)))
        except AssertionError as error:
            error.add_note("\n".join(str(door.status) for door in (self.source, *doors)))
            raise

    def retained(self, part="#"):
        return self.broker.retained(self.topics.state(part))

    def put_back(self, messages):
        for topic, payload in messages.items():
            self.broker.publish(topic, payload, retain=True)
