"""What the server and the pages agree on."""

MOST_PHOTOS = 20
MOST_UPLOAD_MB = 40
MOST_BODY_BYTES = MOST_UPLOAD_MB * 10**6 + 100_000  # with room for the form around the photos
MOST_STRANGER_BYTES = 8192  # of a body that comes without a session

REACHED_AT = "edgeface.reached_at"  # in the WSGI environment: this end's address on the connection
