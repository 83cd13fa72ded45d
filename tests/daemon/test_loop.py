import threading

from edgeface.daemon.loop import Loop
from edgeface.daemon.parts import Parts
from edgeface.settings import load_settings
from tests.brokers import wait_until
from tests.daemon.running import UNHURRIED


def test_an_exception_while_looking_rejects_and_the_loop_goes_on(
    broker, stage, faces, ada_enrolled, monkeypatch
):
    settings = load_settings(
        source=stage.url, broker=broker.url, device="door", liveness="off", **UNHURRIED
    )
    answers = broker.subscribe("edgeface/door/decision/verify")
    parts = Parts(settings, "replay")
    loop = Loop(parts)
    thread = threading.Thread(target=loop.run)
    stage.show(faces["Ada"][3])
    parts.link.start()
    thread.start()
    try:
        wait_until(lambda: parts.link.connected and parts.latest.sight)
        with monkeypatch.context() as broken:
            broken.setattr(parts.watcher, "look", lambda *_, **__: 1 / 0)
            wait_until(lambda: "recognizer" in loop.health.current["problems"])
            broker.publish("edgeface/door/claim", {"request": "1", "person": "Ada"})
            answers.wait(1)
        wait_until(lambda: loop.health.current["ok"])
        broker.publish("edgeface/door/claim", {"request": "2", "person": "Ada"})
        assert [answer.json["reason"] for answer in answers.wait(2)] == ["error", "match"]
        assert len(parts.latest.sight.scene.faces) == 1
    finally:
        loop.stopping = True
        thread.join()
        parts.link.stop()
        parts.camera.stop()
