"""Real Home Assistant core on a thread, with MQTT and one blueprint. Its actions are recorded."""

import asyncio
import shutil
import threading
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components import image, mqtt
from homeassistant.helpers import device_registry
from homeassistant.helpers.template import Template
from homeassistant.setup import async_setup_component

BLUEPRINTS = Path(__file__).parents[2] / "deploy/home-assistant"
KEY = "0123456789abcdef" * 4
INPUTS = {
    "unlock": {"key": KEY, "lock": "lock.door", "people": ["Ada"]},
    "tag": {"key": KEY, "lock": "lock.door"},
    "greeting": {"voice": "tts.piper", "speaker": "media_player.hall"},
    "stranger": {"notify": "notify.mobile_app_phone"},
}


class Home:
    def __init__(self, folder, broker):
        self.calls = defaultdict(list)
        self.unlocks = self.calls["lock"]
        self.hass = None
        self._folder = folder
        self._broker = broker
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        shutil.copytree(BLUEPRINTS, folder / "blueprints/automation")
        (folder / "configuration.yaml").touch()

    def start(self, blueprint="unlock", **inputs):
        inputs = {"device": "front-door"} | INPUTS[blueprint] | inputs
        self._run(self._start({"path": f"{blueprint}.yaml", "input": inputs}))
        self.settle()

    def stop(self):
        if self.hass:
            self._run(self._stop())

    def state(self, entity):
        return getattr(self.hass.states.get(entity), "state", None)

    def attributes(self, entity):
        return self.hass.states.get(entity).attributes

    def set_state(self, entity, state):
        self._loop.call_soon_threadsafe(self.hass.states.async_set, entity, state)

    def scan(self, tag, reader="reader"):
        self.hass.bus.fire("tag_scanned", {"tag_id": tag, "name": None, "device_id": reader})

    def picture(self, entity):
        return self._run(image.async_get_image(self.hass, entity)).content

    def mqtt_device(self):
        (entry,) = self.hass.config_entries.async_entries("mqtt")
        registry = device_registry.async_get(self.hass)
        return device_registry.async_entries_for_config_entry(registry, entry.entry_id)[0].id

    def render(self, template, **variables):
        async def rendered():
            return Template(template, self.hass).async_render(variables)

        return self._run(rendered())

    def settle(self, wait_for_actions=True):
        """Return once Home Assistant has subscribed and has acted on all that the broker had."""
        self._run(self._settle(wait_for_actions))

    async def _settle(self, wait_for_actions):
        heard = asyncio.Event()
        topic = f"test/{id(heard)}/{self._loop.time()}"
        unsubscribe = await mqtt.async_subscribe(
            self.hass, topic, core.callback(lambda _: heard.set())
        )
        while not heard.is_set():
            await asyncio.to_thread(self._broker.publish, topic, "ping")
            await asyncio.sleep(0.05)
        unsubscribe()
        if wait_for_actions:
            await self.hass.async_block_till_done()

    async def _start(self, use):
        self.hass = hass = core.HomeAssistant(str(self._folder))
        hass.config.skip_pip = True
        loader.async_setup(hass)
        hass.config_entries = config_entries.ConfigEntries(hass, {})
        await bootstrap.async_load_base_functionality(hass)
        # These are wanted only for web pages. Left out, they open no port.
        hass.http = SimpleNamespace(register_view=lambda view: None)
        hass.config.components.update({"http", "file_upload"})
        assert await async_setup_component(hass, "homeassistant", {})
        assert await async_setup_component(hass, "mqtt", {})
        if not hass.config_entries.async_entries("mqtt"):
            flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
            plain = {"set_client_cert": False, "set_ca_cert": "off"}
            address = {"broker": "127.0.0.1", "port": self._broker.port, "other_settings": plain}
            done = await hass.config_entries.flow.async_configure(flow["flow_id"], address)
            assert done["type"] == "create_entry", done
        record = core.callback(lambda call: self.calls[call.domain].append(call.data))
        for action in ("lock.unlock", "tts.speak", "notify.mobile_app_phone"):
            hass.services.async_register(*action.split("."), record)
        automation = {"id": "door", "alias": "door", "use_blueprint": use}
        assert await async_setup_component(hass, "automation", {"automation": [automation]})
        await hass.async_start()
        await hass.async_block_till_done()
        assert self.state("automation.door") == "on"

    async def _stop(self):
        # Home Assistant counts on its process ending to close the connection.
        for entry in self.hass.config_entries.async_entries("mqtt"):
            await self.hass.config_entries.async_unload(entry.entry_id)
        await self.hass.async_stop()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(90)
