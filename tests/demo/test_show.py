from edgeface.demo.orl import orl_people
from edgeface.vision.cascade import cascade_available
from edgeface.vision.images import read_image


def test_only_undamaged_orl_photos_are_used():
    photos = [photo for person in orl_people().values() for photo in person]
    assert len(photos) == 248
    assert {read_image(photo).shape for photo in photos} == {(112, 92, 3)}


def test_the_demo_decides_rightly_and_ignores_the_users_own_set_up(cli, weights_dir, state_dir):
    result = cli("demo", env={"EDGEFACE_WATCH": "false"})
    assert result.returncode == 0, result.stdout + result.stderr
    assert "8 of 8 were decided rightly" in result.stdout
    assert "liveness=off" in result.stdout
    assert not state_dir.exists()


def test_without_weights_it_shows_the_classic_set_up_or_says_what_to_install(cli, tmp_path):
    result = cli("demo", env={"EDGEFACE_WEIGHTS_DIR": str(tmp_path)})
    if cascade_available():
        assert result.returncode == 0, result.stdout + result.stderr
        assert "classic set-up" in result.stdout.splitlines()[0]
    else:
        assert result.returncode == 2
        assert "opencv-python-headless<5" in result.stderr
