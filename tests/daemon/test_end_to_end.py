"""The whole path on faces that every install has. It waits on events, so any CPU will do."""

import json
from dataclasses import fields

from edgeface.decision.records import Decision


def test_enrol_watch_answer_claims_and_stop(cli, start, stage, faces):
    assert cli("enroll", "Ada", *faces["Ada"][:3]).returncode == 0
    assert cli("gallery", "set", "Ada", "--badge", "00417").returncode == 0
    daemon = start(stage.url, liveness="off").ready()

    stage.show(faces["Ada"][3])
    accept = daemon.identified(decision="accept")
    assert list(accept) == [field.name for field in fields(Decision)]
    assert (accept["person"], accept["source"], accept["liveness"]) == ("Ada", "live", "off")
    answer = daemon.claim(badge="00417")
    assert (answer["reason"], answer["claimed"], answer["person"]) == ("match", "Ada", "Ada")

    stage.show(faces["Eve"][3])
    assert daemon.identified(reason="no_match")["visit"] != accept["visit"]
    answer = daemon.claim(person="Ada")
    assert (answer["reason"], answer["claimed"], answer["person"]) == ("no_match", "Ada", None)

    daemon.process.terminate()
    watched = daemon.finish()
    assert [d["person"] for d in watched if d["decision"] == "accept"] == ["Ada"]
    logged = cli("log", "--json").stdout
    assert all(json.dumps(d["id"]) in logged for d in watched + daemon.verify.payloads)
    for private in ("Ada", "00417"):
        assert private not in daemon.journal + "".join(daemon.health.texts)
