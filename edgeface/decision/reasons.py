"""Each reason in words, for the command line, the console and the docs."""

from edgeface.decision.records import Reason

IN_WORDS: dict[Reason, str] = {
    Reason.MATCH: "The face matches.",
    Reason.NO_MATCH: "The face does not match.",
    Reason.NOT_LIVE: "The face looks like a print or a screen.",
    Reason.NO_FACE: "No face was in view, or it left too soon.",
    Reason.TOO_DARK: "The face is too dark. Add light from the front.",
    Reason.TOO_SMALL: "The face is too small. Come closer.",
    Reason.BLURRED: "The face is blurred. Hold still, or check the focus.",
    Reason.TURNED_AWAY: "The face is turned away. Look at the camera.",
    Reason.FACE_COVERED: "Part of the face is covered. Take off sunglasses or a mask.",
    Reason.MULTIPLE_FACES: "Too many faces are equally near.",
    Reason.AMBIGUOUS: "The face could be another enrolled person's.",
    Reason.NOT_ENROLLED: "That person or badge is not enrolled, or nobody is.",
    Reason.NOT_ALLOWED: "That person is disabled, or outside their dates, hours or doors.",
    Reason.CLOCK_UNSET: "That person has dates or hours, and the clock is not set.",
    Reason.LOCKED_OUT: "Too many claims for that person failed in a row. Wait a little.",
    Reason.CAMERA_DOWN: "The camera gives no pictures.",
    Reason.TIMEOUT: "The time ran out before there was enough to go on.",
    Reason.BUSY: "Another claim is being checked. Try again.",
    Reason.BAD_REQUEST: "The claim is malformed.",
    Reason.UNCALIBRATED: "The model's data does not support the requested false-accept rate.",
    Reason.ERROR: "Something failed on the device. See its health and its journal.",
}
