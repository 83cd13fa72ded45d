"""The console's password."""

from unicodedata import normalize

from werkzeug.security import check_password_hash, generate_password_hash

from edgeface.errors import EdgefaceError

SHORTEST, LONGEST = 8, 256
# scrypt would take 16 MB or more from the daemon for each attempt.
_METHOD = "pbkdf2:sha256:600000"


def hash_password(password: str) -> str:
    if not SHORTEST <= len(password) <= LONGEST:
        raise EdgefaceError(f"The password needs {SHORTEST} to {LONGEST} characters.")
    if not normalize("NFKC", password).isprintable():
        raise EdgefaceError("The password must be one line of UTF-8 text.")
    return generate_password_hash(normalize("NFKC", password), _METHOD)


def is_password(password_hash: str, attempt: str) -> bool:
    return check_password_hash(password_hash, normalize("NFKC", attempt))
