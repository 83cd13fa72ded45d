import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edgeface.errors import EdgefaceError
from edgeface.vision.finder import open_detector
from edgeface.vision.networks import Networks, Tuning, tuning_path
from edgeface.vision.options import VisionOptions
from edgeface.vision.spaces import face_space
from edgeface.vision.timing import Timing, keep_fastest
from edgeface.vision.weights import SFACE, YUNET, Weights, WeightsError, obtain

CONTENT = b"a network"
DIGEST = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def publisher(tmp_path):
    (tmp_path / "net.onnx").write_bytes(CONTENT)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def options(tmp_path):
    return VisionOptions(cache_dir=tmp_path / "cache")


def test_weights_are_downloaded_once(publisher, options, tmp_path):
    weights = Weights(f"{publisher}/net.onnx", (DIGEST,))
    assert obtain([weights], options)[0].read_bytes() == CONTENT
    (tmp_path / "net.onnx").unlink()
    assert obtain([weights], options)[0].read_bytes() == CONTENT


def test_a_download_with_another_digest_is_not_kept(publisher, options):
    with pytest.raises(WeightsError, match="wrong SHA-256"):
        obtain([Weights(f"{publisher}/net.onnx", ("0" * 64,))], options)
    assert not list(options.cache_dir.rglob("*.onnx"))


def test_the_error_names_each_file_its_address_and_the_folder(publisher, options):
    wanted = [Weights(f"{publisher}/{name}.onnx", (DIGEST,)) for name in ("a", "b")]
    with pytest.raises(WeightsError) as error:
        obtain(wanted, options)
    for text in (wanted[0].url, wanted[1].url, str(options.cache_dir), "EDGEFACE_WEIGHTS_DIR"):
        assert text in str(error.value)


def test_nothing_is_fetched_for_the_daemon_or_a_named_folder(publisher, options, tmp_path):
    weights = Weights(f"{publisher}/net.onnx", (DIGEST,))
    with pytest.raises(WeightsError, match="edgeface prepare"):
        obtain([weights], options, download=False)
    with pytest.raises(WeightsError, match="missing"):
        obtain([weights], VisionOptions(weights_dir=tmp_path / "empty"))


def test_a_changed_file_is_refused_and_a_known_other_export_is_not(tmp_path):
    (tmp_path / "net.onnx").write_bytes(CONTENT)
    options = VisionOptions(weights_dir=tmp_path)
    assert obtain([Weights("x/net.onnx", ("0" * 64, DIGEST))], options)
    with pytest.raises(WeightsError, match="SHA-256 differs"):
        obtain([Weights("x/net.onnx", ("0" * 64,))], options)


def test_a_fixed_revision_outlives_a_change_on_the_branch(publisher, options, tmp_path):
    for folder, content in ("main", b"changed"), ("abc", CONTENT):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "net.onnx").write_bytes(content)
    weights = Weights(f"{publisher}/main/net.onnx", (DIGEST,), revision="abc")
    obtain([weights], options)[0].unlink()
    (tmp_path / "abc/net.onnx").rename(tmp_path / "main/net.onnx")
    assert obtain([weights], options)[0].read_bytes() == CONTENT


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at:][1:]


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[:1000],
        lambda _: b"",
        partial(flipped, at=150_000),
        partial(flipped, at=-1),
    ],
)
def test_a_damaged_prepared_network_is_prepared_again(weights_dir, tmp_path, damage):
    networks = Networks(VisionOptions(weights_dir=weights_dir, cache_dir=tmp_path))
    assert networks.prepare([YUNET]) == []
    whole = (path := networks.path(YUNET)).read_bytes()
    path.write_bytes(damage(whole))
    assert networks.prepare([YUNET]) == [path]
    path.write_bytes(damage(whole))
    networks.open(YUNET)
    assert path.read_bytes() == whole


def test_prepare_stores_its_timing_and_repairs_a_flipped_bit(cli, weights_dir, tmp_path):
    env = {"EDGEFACE_CACHE_DIR": str(tmp_path), "EDGEFACE_LIVENESS": "off"}
    options = VisionOptions(cache_dir=tmp_path)
    said = cli("prepare", env=env).stdout
    tuning = Tuning.model_validate_json(tuning_path(options).read_text())
    assert f"as {tuning.precision} with {tuning.threads} " in said
    whole = (path := Networks(options).path(SFACE)).read_bytes()
    assert str(path) in said
    path.write_bytes(flipped(whole, 5_000_000))
    assert f"{path} is damaged" in cli("prepare", env=env).stderr
    assert path.read_bytes() == whole


def test_the_most_frugal_choice_that_is_about_as_fast_is_used_unless_set(options):
    choices = [("int8", 1, 30), ("int8", 2, 20), ("float32", 1, 10.5), ("float32", 2, 10)]
    keep_fastest([Timing(Tuning(precision=p, threads=n), s) for p, n, s in choices], options)
    networks = Networks(options, all_cores=True)
    assert (networks.precision, networks.threads) == ("float32", 1)
    networks = Networks(options.model_copy(update={"precision": "int8", "threads": 3}))
    assert (networks.precision, networks.threads) == ("int8", 3)
    tuning_path(options).write_text('{"precision": "flo')
    assert Networks(options).precision == "int8"


def test_an_unknown_face_space_or_detector_is_an_error(options):
    with pytest.raises(EdgefaceError, match="'arcface' is not a face space"):
        face_space("arcface")
    with pytest.raises(EdgefaceError, match="'scrfd' is not a detector"):
        open_detector("scrfd", Networks(options))


def test_a_command_without_weights_says_what_to_get(cli, tmp_path):
    empty = {"EDGEFACE_WEIGHTS_DIR": str(tmp_path), "EDGEFACE_CACHE_DIR": str(tmp_path)}
    result = cli("identify", "photo.jpg", env=empty)
    assert result.returncode == 2
    assert YUNET.url in result.stderr
    assert SFACE.url in result.stderr
