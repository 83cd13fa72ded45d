"""Real Home Assistant core on a thread, with MQTT, one lock, one doorbell and the blueprint."""

import asyncio
import shutil
import threading
from pathlib import Path

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.components import mqtt
from homeassistant.setup import async_setup_component

BLUEPRINT = Path(__file__).parents[2] / "deploy/home-assistant/unlock.yaml"


class Home:
    def __init__(self, folder, broker):
        self.unlocks = []
        self.hass = None
        self._folder = folder
        self._broker = broker
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        blueprints = folder / "blueprints/automation"
        blueprints.mkdir(parents=True)
        shutil.copy(BLUEPRINT, blueprints)
        (folder / "configuration.yaml").touch()

    def start(self, **inputs):
        self._run(self._start({"device": "front-door", "lock": "lock.door", **inputs}))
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

    async def _start(self, inputs):
        self.hass = hass = core.HomeAssistant(str(self._folder))
        hass.config.skip_pip = True
        loader.async_setup(hass)
        hass.config_entries = config_entries.ConfigEntries(hass, {})
        await bootstrap.async_load_base_functionality(hass)
        # MQTT wants these only for its set-up page. Left out, they open no port.
        hass.config.components.update({"http", "file_upload"})
        assert await async_setup_component(hass, "homeassistant", {})
        assert await async_setup_component(hass, "mqtt", {})
        if not hass.config_entries.async_entries("mqtt"):
            flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
            plain = {"set_client_cert": False, "set_ca_cert": "off"}
            address = {"broker": "127.0.0.1", "port": self._broker.port, "other_settings": plain}
            done = await hass.config_entries.flow.async_configure(flow["flow_id"], address)
            assert done["type"] == "create_entry", done
        hass.services.async_register(
            "lock", "unlock", core.callback(lambda c: self.unlocks.append(c.data))
        )
        use = {"path": BLUEPRINT.name, "input": {"people": ["Ada"], **inputs}}
        automation = {"id": "unlock", "alias": "unlock", "use_blueprint": use}
        assert await async_setup_component(hass, "automation", {"automation": [automation]})
        await hass.async_start()
        await hass.async_block_till_done()
        assert self.state("automation.unlock") == "on"

    async def _stop(self):
        # Home Assistant counts on its process ending to close the connection.
        for entry in self.hass.config_entries.async_entries("mqtt"):
            await self.hass.config_entries.async_unload(entry.entry_id)
        await self.hass.async_stop()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(90)
