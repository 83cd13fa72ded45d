"""What a worn card, or another model, does to a gallery."""


def overwrite(gallery, content):
    """Sixteen bytes of the file, in the middle of the first part of `content`."""
    file, part = gallery.database.path, content[-300:-260]
    before = file.read_bytes()
    assert part in before
    with file.open("r+b") as opened:
        opened.seek(before.index(part))
        opened.write(b"\x3f" * 16)


def drop_cached_vectors(gallery, face_ids):
    with gallery.database.writing() as connection:
        connection.executemany("DELETE FROM vectors WHERE face_id = ?", zip(face_ids))
