CREATE TABLE files (
    sha256 TEXT PRIMARY KEY,
    path TEXT NOT NULL,                 -- relative to the lab folder
    size_bytes INTEGER NOT NULL
);

CREATE TABLE covers (
    id INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE REFERENCES files,
    name TEXT NOT NULL,
    width_px INTEGER NOT NULL,
    height_px INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    picture_id INTEGER NOT NULL REFERENCES covers   -- shared by copies of one picture
);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,           -- the same in every lab that holds this run
    name TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,                 -- sweep, slideshow or import
    created_at TEXT NOT NULL,
    plan TEXT NOT NULL,                 -- JSON snapshots
    bench TEXT NOT NULL,
    versions TEXT NOT NULL,
    merged INTEGER NOT NULL DEFAULT 0   -- it came from another lab
);

CREATE TABLE shots (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs,
    cover_id INTEGER NOT NULL REFERENCES covers,
    message TEXT NOT NULL,              -- the seed of this cover's message bits
    marked_by TEXT REFERENCES methods,  -- set if an embedding method's picture is shown
    display TEXT,
    camera TEXT,
    pan_deg REAL,                       -- the commanded pose of the lens
    tilt_deg REAL,
    distance_cm REAL,
    stage_pan_deg REAL,                 -- the plan's pose, before the mount's offsets
    stage_tilt_deg REAL,
    stage_distance_cm REAL,
    repeat INTEGER NOT NULL DEFAULT 0,
    corners_from TEXT NOT NULL CHECK (corners_from IN ('markers', 'given', 'whole', 'detected')),
    state TEXT NOT NULL DEFAULT 'pending' CHECK (state IN ('pending', 'captured', 'failed')),
    attempts INTEGER NOT NULL DEFAULT 0,    -- with those that gave no photo
    simulated INTEGER NOT NULL DEFAULT 0,
    capture_id INTEGER UNIQUE REFERENCES captures,  -- the one that counts
    CHECK ((state = 'captured') = (capture_id IS NOT NULL))
);
CREATE INDEX shots_by_run ON shots (run_id, state);

CREATE TABLE showings (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs,
    code INTEGER NOT NULL,              -- drawn in the frame
    shot_id INTEGER REFERENCES shots,   -- set in slideshows, where the code names the shot
    layout TEXT NOT NULL,               -- JSON
    shown_width_px INTEGER,
    shown_height_px INTEGER,
    shown_width_mm REAL,
    shown_height_mm REAL                -- NULL where the display is unknown
);
CREATE INDEX showings_by_code ON showings (run_id, code);

CREATE TABLE captures (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    shot_id INTEGER NOT NULL REFERENCES shots,
    showing_id INTEGER REFERENCES showings,
    sha256 TEXT NOT NULL REFERENCES files,  -- the file that is decoded
    taken_at TEXT NOT NULL,
    simulated INTEGER NOT NULL,
    route TEXT,
    details TEXT NOT NULL,              -- JSON: what the devices and the operator reported
    verdict TEXT NOT NULL DEFAULT 'unchecked'
        CHECK (verdict IN ('unchecked', 'accepted', 'rejected', 'replaced')),
    reason TEXT,
    explanation TEXT,
    excluded TEXT,                      -- the user's reason for setting it aside
    rectification_id INTEGER REFERENCES rectifications  -- the current one
);
CREATE INDEX captures_by_shot ON captures (shot_id);
CREATE INDEX captures_by_file ON captures (sha256);
CREATE INDEX captures_unchecked ON captures (shot_id) WHERE verdict = 'unchecked';

CREATE TABLE capture_files (
    capture_id INTEGER NOT NULL REFERENCES captures,
    position INTEGER NOT NULL,
    name TEXT NOT NULL,                 -- as the camera or the manifest called it
    sha256 TEXT NOT NULL REFERENCES files,
    PRIMARY KEY (capture_id, position)
);

CREATE TABLE calibrations (
    id INTEGER PRIMARY KEY,
    hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    camera TEXT NOT NULL,
    display TEXT,
    simulated INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    data TEXT NOT NULL,                 -- JSON
    merged INTEGER NOT NULL DEFAULT 0   -- another lab's camera of that name: never in force here
);

CREATE TABLE rectifications (
    id INTEGER PRIMARY KEY,
    capture_id INTEGER NOT NULL REFERENCES captures,
    hash TEXT NOT NULL,                 -- of the photo, corners, calibration and version
    corners_from TEXT NOT NULL,
    corners TEXT NOT NULL,              -- JSON, in pixels of the upright photo
    calibration TEXT REFERENCES calibrations (hash),
    version INTEGER NOT NULL,
    width_px INTEGER NOT NULL,
    height_px INTEGER NOT NULL,
    exif TEXT NOT NULL,                 -- JSON
    quality TEXT NOT NULL,              -- JSON
    measured_pan_deg REAL,
    measured_tilt_deg REAL,
    measured_distance_cm REAL,
    UNIQUE (capture_id, hash)
);

CREATE TABLE methods (
    hash TEXT PRIMARY KEY,
    name TEXT NOT NULL,                 -- a label only; nothing is looked up by it
    message_bits INTEGER NOT NULL,
    threshold REAL,
    simulated INTEGER NOT NULL,
    embeds INTEGER NOT NULL
);

CREATE TABLE marks (
    method_hash TEXT NOT NULL REFERENCES methods,
    message TEXT NOT NULL,
    sha256 TEXT NOT NULL REFERENCES files,
    psnr_db REAL,                       -- NULL if no pixel changed
    ssim REAL NOT NULL,
    PRIMARY KEY (method_hash, message)
);

CREATE TABLE keys (
    method_hash TEXT NOT NULL REFERENCES methods,
    message TEXT NOT NULL,
    bits BLOB NOT NULL,                 -- the message, packed
    key BLOB NOT NULL,                  -- a deflated .npy array
    PRIMARY KEY (method_hash, message)
);

CREATE TABLE results (
    id INTEGER PRIMARY KEY,
    rectification_id INTEGER NOT NULL REFERENCES rectifications,
    method_hash TEXT NOT NULL REFERENCES methods,
    message TEXT NOT NULL,
    errors INTEGER NOT NULL,            -- wrong bits
    UNIQUE (rectification_id, method_hash, message)
);

CREATE TABLE features (                 -- apart, so that tables need not page through them
    result_id INTEGER PRIMARY KEY REFERENCES results,
    data BLOB NOT NULL                  -- a deflated .npy array
);

CREATE TABLE wrong_pairs (              -- a cache, keyed by the results that went in
    hash TEXT PRIMARY KEY,
    data TEXT NOT NULL
);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    device TEXT,
    shot_id INTEGER REFERENCES shots,
    message TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (run_id, at);

CREATE TABLE frozen_tables (
    name TEXT PRIMARY KEY,
    created_at TEXT NOT NULL,
    data TEXT NOT NULL                  -- JSON
);

CREATE VIEW run_list AS
SELECT runs.name AS run, runs.kind, runs.created_at,
    count(shots.id) AS planned,
    count(*) FILTER (WHERE state = 'captured') AS captured,
    count(*) FILTER (WHERE state = 'failed') AS failed,
    count(*) FILTER (WHERE state = 'pending') AS pending,
    coalesce(sum(max(attempts - 1, 0)), 0) AS retakes,
    coalesce(max(simulated), 0) AS simulated
FROM runs LEFT JOIN shots ON shots.run_id = runs.id
GROUP BY runs.id;

CREATE VIEW shot_list AS
SELECT runs.name AS run, shots.id AS shot, covers.name AS cover, methods.name AS marked_by,
    display, camera, pan_deg, tilt_deg, distance_cm, repeat, state, attempts,
    capture_id AS capture, shots.simulated
FROM shots
JOIN runs ON runs.id = shots.run_id
JOIN covers ON covers.id = shots.cover_id
LEFT JOIN methods ON methods.hash = shots.marked_by;

CREATE VIEW capture_list AS
SELECT runs.name AS run, shots.id AS shot, captures.id AS capture, covers.name AS cover,
    display, camera, pan_deg, tilt_deg, distance_cm,
    measured_pan_deg, measured_tilt_deg, measured_distance_cm,
    taken_at, captures.simulated, route, verdict, reason, explanation, excluded,
    rectifications.corners_from, corners, shown_width_px, shown_width_mm,
    rectifications.width_px AS photo_width_px, rectifications.height_px AS photo_height_px,
    exif, quality, details, photo.path AS photo_path, cover.path AS cover_path
FROM captures
JOIN shots ON shots.id = captures.shot_id
JOIN runs ON runs.id = shots.run_id
JOIN covers ON covers.id = shots.cover_id
JOIN files AS photo ON photo.sha256 = captures.sha256
JOIN files AS cover ON cover.sha256 = covers.sha256
LEFT JOIN showings ON showings.id = captures.showing_id
LEFT JOIN rectifications ON rectifications.id = captures.rectification_id;

CREATE VIEW result_list AS              -- current results only
SELECT runs.name AS run, shots.id AS shot, captures.id AS capture, covers.name AS cover,
    display, camera, pan_deg, tilt_deg, distance_cm, shots.corners_from,
    methods.name AS method, method_hash, errors, message_bits,
    100.0 * errors / message_bits AS ber,
    max(captures.simulated, methods.simulated) AS simulated, excluded
FROM shots
JOIN runs ON runs.id = shots.run_id
JOIN covers ON covers.id = shots.cover_id
JOIN captures ON captures.id = shots.capture_id
JOIN results ON results.rectification_id = captures.rectification_id
    AND results.message = shots.message
JOIN methods ON methods.hash = results.method_hash;
