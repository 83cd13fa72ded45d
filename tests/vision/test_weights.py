import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edgeface.vision.networks import Networks
from edgeface.vision.options import VisionOptions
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


def test_a_damaged_prepared_network_is_prepared_again(weights_dir, tmp_path):
    networks = Networks(VisionOptions(weights_dir=weights_dir, cache_dir=tmp_path))
    networks.prepare([YUNET])
    whole = networks.path(YUNET).read_bytes()
    networks.path(YUNET).write_bytes(whole[:1000])
    networks.open(YUNET)
    assert networks.path(YUNET).read_bytes() == whole


def test_a_command_without_weights_says_what_to_get(cli, tmp_path):
    empty = {"EDGEFACE_WEIGHTS_DIR": str(tmp_path), "EDGEFACE_CACHE_DIR": str(tmp_path)}
    result = cli("identify", "photo.jpg", env=empty)
    assert result.returncode == 2
    assert YUNET.url in result.stderr
    assert SFACE.url in result.stderr
