-- Marks that any decoder may read, and results that print without their method.

ALTER TABLE methods ADD COLUMN seen_covers TEXT;    -- JSON; NULL until the method is next loaded
ALTER TABLE methods ADD COLUMN notes TEXT NOT NULL DEFAULT '[]';    -- JSON, for tables
ALTER TABLE methods ADD COLUMN imported INTEGER NOT NULL DEFAULT 0; -- only a manifest's label

-- The picture's bits as 0 and 1, if they do not follow from `message`. Empty if not known yet.
ALTER TABLE marks ADD COLUMN bits TEXT;

-- A file-based method has its own messages. Only its marks had another hash than the method.
UPDATE marks SET bits = '' WHERE method_hash NOT IN (
    SELECT value FROM runs, json_each(iif(json_valid(versions), versions, '{}'), '$.methods')
);

-- An embedding method now decodes the unmarked covers too. Those are wrong pairs, and no BER.
DROP VIEW IF EXISTS result_list;
DROP VIEW IF EXISTS channel_result_list;

CREATE VIEW result_list AS              -- current results of the photos as they were taken
SELECT runs.name AS run, shots.id AS shot, captures.id AS capture, covers.name AS cover,
    display, camera, pan_deg, tilt_deg, distance_cm, shots.corners_from,
    methods.name AS method, method_hash, errors, message_bits,
    100.0 * errors / message_bits AS ber,
    max(captures.simulated, methods.simulated) AS simulated, excluded, conditions
FROM shots
JOIN runs ON runs.id = shots.run_id AND runs.deleted_at IS NULL
JOIN covers ON covers.id = shots.cover_id
JOIN captures ON captures.id = shots.capture_id
JOIN results ON results.rectification_id = captures.rectification_id
    AND results.message = shots.message AND channel = ''
JOIN methods ON methods.hash = results.method_hash AND embeds = (marked_by IS NOT NULL);

CREATE VIEW channel_result_list AS      -- current results after a channel
SELECT runs.name AS run, shots.id AS shot, captures.id AS capture, covers.name AS cover,
    display, camera, pan_deg, tilt_deg, distance_cm, shots.corners_from,
    methods.name AS method, method_hash, errors, message_bits,
    100.0 * errors / message_bits AS ber,
    max(captures.simulated, methods.simulated) AS simulated, excluded, conditions, channel
FROM shots
JOIN runs ON runs.id = shots.run_id AND runs.deleted_at IS NULL
JOIN covers ON covers.id = shots.cover_id
JOIN captures ON captures.id = shots.capture_id
JOIN results ON results.rectification_id = captures.rectification_id
    AND results.message = shots.message AND channel != ''
JOIN methods ON methods.hash = results.method_hash AND embeds = (marked_by IS NOT NULL);

CREATE VIEW mark_list AS                -- the marked pictures that each run shows
SELECT DISTINCT runs.name AS run, covers.name AS cover, methods.name AS marked_by,
    marks.sha256 AS marked_sha256, files.path AS marked_path, psnr_db, ssim
FROM shots
JOIN runs ON runs.id = shots.run_id AND runs.deleted_at IS NULL
JOIN covers ON covers.id = shots.cover_id
JOIN marks ON marks.method_hash = shots.marked_by AND marks.message = shots.message
JOIN methods ON methods.hash = shots.marked_by
JOIN files ON files.sha256 = marks.sha256;
