-- Version 1 of a fleet's schema. docs/reference/fleet-schema.md describes it for users.
CREATE SCHEMA accelstat;
SET LOCAL search_path = accelstat;
CREATE TABLE version(version integer NOT NULL);
INSERT INTO version VALUES (0);

CREATE TYPE device AS (
  slot bigint, name text, model text, index integer, memory_bytes bigint, since_unix_s bigint,
  polled_since_unix_s bigint, polled_until_unix_s bigint, unread_unix_s bigint, unread_cause text,
  holding text[]);

-- Unlike a table's checks, these cost nothing in an update of other columns.
CREATE DOMAIN host_uuid AS text CHECK (VALUE ~ '^[0-9a-f]{32}$');
CREATE DOMAIN short_text AS text CHECK (length(VALUE) <= 300);

CREATE TABLE hosts(
  id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  uuid host_uuid NOT NULL UNIQUE,
  name short_text NOT NULL,
  role name NOT NULL,
  parent host_uuid,  -- The uuid that its state had before this one.
  since_unix_s bigint NOT NULL, shared_unix_s bigint NOT NULL,
  devices device[] NOT NULL DEFAULT '{}',
  head bigint NOT NULL DEFAULT 0,  -- The token of the last page that was taken.
  reached_unix_us bigint NOT NULL DEFAULT 0,  -- No usage that it has sent is later.
  complete_unix_s bigint,
  boot bigint,  -- Of its machine.
  closed int8multirange NOT NULL DEFAULT '{}',  -- The Unix seconds whose usage can no longer grow.
  branched_unix_s bigint,  -- Where the last copy of its state that came back had been taken.
  heard_unix_us bigint,  -- When that page was taken.
  retired boolean NOT NULL DEFAULT false
) WITH (fillfactor = 50);
CREATE INDEX ON hosts(boot);

-- The id of each is a hash of its texts, so all hosts share them and none can change them.
CREATE TABLE payers(
  id bigint PRIMARY KEY, uid integer NOT NULL, user_name short_text, user_group short_text,
  account short_text, namespace short_text, cluster short_text, nobody short_text);
CREATE TABLE jobs(
  id bigint PRIMARY KEY, uid integer NOT NULL, job short_text NOT NULL,
  job_id short_text COLLATE "C", name short_text,
  without_kind text COLLATE "C" GENERATED ALWAYS AS (substr(job, strpos(job, ':') + 1)) STORED);
CREATE INDEX ON jobs(without_kind);
CREATE INDEX ON jobs(job_id) WHERE job_id IS NOT NULL;

-- `device` is the host's id times 2^32, plus the device's slot there.
CREATE TABLE usage(
  start timestamptz NOT NULL, device bigint NOT NULL, payer bigint NOT NULL, job bigint NOT NULL,
  time_us bigint NOT NULL, energy_uj bigint NOT NULL, held_us bigint NOT NULL,
  held_share_us bigint NOT NULL, memory_mib_s bigint NOT NULL, unheld_time_us bigint NOT NULL,
  peak_memory_bytes bigint NOT NULL, first_unix_s bigint NOT NULL, last_unix_s bigint NOT NULL,
  seconds integer NOT NULL, time_basis smallint NOT NULL, metered boolean NOT NULL,
  unmetered boolean NOT NULL,
  minutes bytea  -- The same usage by the minute, for as long as the host has that.
) PARTITION BY RANGE (start);
CREATE INDEX ON usage(start, device);
-- For hosts whose clocks are wrong.
CREATE TABLE usage_early PARTITION OF usage FOR VALUES FROM (MINVALUE) TO ('2020-01-01Z');
CREATE TABLE usage_late PARTITION OF usage FOR VALUES FROM ('2100-01-01Z') TO (MAXVALUE);
CREATE TABLE months(start timestamptz PRIMARY KEY, name text NOT NULL);

-- The sums of `usage` by UTC day. `parts` counts the rows that each has, and may fall to 0.
CREATE TABLE days(
  start timestamptz, device bigint, payer bigint, job bigint,
  time_us bigint, energy_uj bigint, held_us bigint, held_share_us bigint, memory_mib_s bigint,
  unheld_time_us bigint, peak_memory_bytes bigint, first_unix_s bigint, last_unix_s bigint,
  parts integer, time_basis smallint, metered boolean, unmetered boolean,
  PRIMARY KEY (start, device, payer, job)
) WITH (fillfactor = 90);
CREATE INDEX ON days(job);

-- A slot of -1 stands for all of the host's devices.
CREATE TABLE gaps(
  host integer, slot bigint, start_unix_s bigint, cause short_text,
  end_unix_s bigint NOT NULL, PRIMARY KEY (host, slot, start_unix_s, cause));

-- A row of usage as a host sends it. `payer` and `job` are places in the page's lists, from 1.
CREATE TYPE part AS (
  start_unix_s bigint, slot bigint, payer integer, job integer,
  time_us bigint, energy_uj bigint, held_us bigint, held_share_us bigint, memory_mib_s bigint,
  unheld_time_us bigint, peak_memory_bytes bigint, first_unix_s bigint, last_unix_s bigint,
  seconds integer, time_basis smallint, metered boolean, unmetered boolean, minutes text);

CREATE FUNCTION id_of(texts jsonb) RETURNS bigint LANGUAGE sql STABLE
RETURN ('x' || left(encode(sha256(convert_to(texts::text, 'UTF8')), 'hex'), 16))::bit(64)::bigint;

CREATE FUNCTION add_host(era jsonb) RETURNS void LANGUAGE sql BEGIN ATOMIC
  INSERT INTO hosts(uuid, name, role, parent, since_unix_s, shared_unix_s, retired)
  SELECT era->>'uuid', era->>'name', session_user, era->>'parent', (era->>'since')::bigint,
         (era->>'shared')::bigint, true
  WHERE NOT EXISTS (SELECT FROM hosts WHERE uuid = era->>'uuid') ON CONFLICT DO NOTHING;
END;

-- Tells a host where it stands. The further rows are of other ids that have read one of its real
-- devices in one of its boots, and so have had the same counters.
CREATE FUNCTION hello(era jsonb, boots bigint[], real_devices text[])
RETURNS TABLE(head bigint, heard_unix_us bigint, reached_unix_us bigint,
              branched_unix_s bigint, boot bigint)
LANGUAGE plpgsql SECURITY DEFINER SET search_path = accelstat, pg_temp AS $$
DECLARE
  me hosts;
BEGIN
  PERFORM add_host(era);
  -- One is retired until its first page, so a clone that brought its early usage has no claim on it.
  UPDATE hosts SET role = session_user WHERE uuid = era->>'uuid' AND retired;
  SELECT * INTO me FROM hosts WHERE uuid = era->>'uuid';
  IF me.role <> session_user THEN
    RAISE 'this state is that of a host with another role. If it is a clone, give it another --host. '
      'If its role has changed, the database''s owner runs: accelctl fleet retire URL %', left(me.uuid, 8);
  END IF;
  RETURN QUERY SELECT me.head, me.heard_unix_us, me.reached_unix_us, me.branched_unix_s, NULL::bigint;
  RETURN QUERY SELECT h.head, h.heard_unix_us, h.reached_unix_us, NULL::bigint, h.boot FROM hosts h
  WHERE h.boot = ANY (boots) AND h.id <> me.id
    AND EXISTS (SELECT FROM unnest(h.devices) d WHERE d.name = ANY (real_devices));
END $$;

-- A host has come back from an older copy of its state, taken at `taken`. Its usage in `repeated`
-- may be some that the server has, so none of that counts, and the time is a gap.
CREATE FUNCTION branch(own_uuid text, taken bigint, repeated int8range) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = accelstat, pg_temp BEGIN ATOMIC
  INSERT INTO gaps SELECT id, -1, greatest(lower(repeated), complete_unix_s), 'restored', upper(repeated)
  FROM hosts WHERE uuid = own_uuid AND role = session_user AND NOT repeated <@ closed
  ON CONFLICT (host, slot, start_unix_s, cause)
  DO UPDATE SET end_unix_s = greatest(gaps.end_unix_s, excluded.end_unix_s);
  UPDATE hosts SET branched_unix_s = taken, closed = closed + multirange(repeated)
  WHERE uuid = own_uuid AND role = session_user;
END;

-- Attaching a partition, unlike creating it as one, does not wait for readers.
CREATE FUNCTION add_month(month timestamptz) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  partition text := to_char(month, '"usage_"YYYY_MM');
BEGIN
  PERFORM pg_advisory_xact_lock('months'::regclass::bigint);
  INSERT INTO months VALUES (month, partition) ON CONFLICT DO NOTHING;
  IF NOT FOUND THEN RETURN; END IF;
  EXECUTE format('CREATE TABLE %I(LIKE usage)', partition);
  EXECUTE format('ALTER TABLE usage ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)',
                 partition, month, month + interval '1 month');
END $$;

-- Takes a page, if it follows the last one, and gives the time of that. A page has all of
-- a device's usage in each of its quarters of an hour. That replaces what the server has only if it
-- is no less, so sending anything again, from any copy of a state, cannot charge it twice.
CREATE FUNCTION send(page jsonb, parts part[]) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = accelstat, pg_temp SET timezone = 'UTC'
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
DECLARE
  me hosts;
  earlier hosts;
  owner integer;
  sent device[] := ARRAY(SELECT d FROM jsonb_populate_recordset(NULL::device, page->'devices') d);
  payer_ids bigint[] := ARRAY(SELECT id_of(p) FROM jsonb_array_elements(page->'payers') p);
  job_ids bigint[] := ARRAY(SELECT id_of(j) FROM jsonb_array_elements(page->'jobs') j);
  starts timestamptz[] := ARRAY(SELECT DISTINCT to_timestamp(start_unix_s) FROM unnest(parts));
  month timestamptz;
BEGIN
  UPDATE hosts SET head = (page->>'token')::bigint,
    heard_unix_us = extract(epoch FROM clock_timestamp()) * 1e6,
    retired = false, boot = (page->>'boot')::bigint,
    reached_unix_us = greatest(reached_unix_us, (page->>'reached')::bigint),
    complete_unix_s = greatest(complete_unix_s, (page->>'complete')::bigint),
    devices = sent || ARRAY(SELECT d FROM unnest(devices) d
                            WHERE slot NOT IN (SELECT slot FROM unnest(sent)))
  WHERE uuid = page->>'uuid' AND role = session_user AND head = (page->>'previous')::bigint
  RETURNING * INTO me;
  IF NOT FOUND THEN RETURN NULL; END IF;
  IF cardinality(me.devices) > 4096 THEN RAISE 'a host has at most 4096 devices'; END IF;
  owner := me.id;

  -- A parent that has not gone on by itself was this host under another name.
  IF me.parent IS NOT NULL AND page ? 'complete' THEN
    UPDATE hosts SET retired = true WHERE uuid = me.parent AND role = session_user AND NOT retired
      AND reached_unix_us / 1e6 <= me.since_unix_s;
  END IF;
  IF page ? 'earlier' THEN
    PERFORM add_host(page->'earlier');
    UPDATE hosts SET closed = closed + me.closed, devices = devices || ARRAY(
      SELECT d FROM unnest(sent) d WHERE slot NOT IN (SELECT slot FROM unnest(devices)))
    WHERE uuid = page->'earlier'->>'uuid' AND (role = session_user OR retired)
    RETURNING id, closed INTO owner, me.closed;
    IF NOT FOUND THEN
      -- It is another role's, and nothing is lost if that has sent all that the two have in common.
      SELECT * INTO earlier FROM hosts WHERE uuid = page->'earlier'->>'uuid';
      IF earlier.complete_unix_s >= (page->'earlier'->>'until')::bigint THEN RETURN me.heard_unix_us; END IF;
      RAISE 'this state''s earlier usage belongs to %, which has another role and has not sent all of it. '
        'If that is this host''s old name, the database''s owner runs: accelctl fleet retire URL %',
        earlier.name, left(earlier.uuid, 8);
    END IF;
  END IF;

  IF page ? 'gaps' THEN
    INSERT INTO gaps SELECT owner, slot, start, cause, max(until)
    FROM jsonb_to_recordset(page->'gaps') g(slot bigint, start bigint, cause text, until bigint)
    GROUP BY slot, start, cause ON CONFLICT (host, slot, start_unix_s, cause)
    DO UPDATE SET end_unix_s = greatest(gaps.end_unix_s, excluded.end_unix_s);
  END IF;
  IF cardinality(parts) = 0 THEN RETURN me.heard_unix_us; END IF;

  -- In order, so that two hosts cannot wait for each other.
  IF (SELECT count(*) FROM payers WHERE id = ANY (payer_ids)) < cardinality(payer_ids) THEN
    INSERT INTO payers
    SELECT payer_ids[n], (p->>0)::integer, p->>1, p->>2, p->>3, p->>4, p->>5, p->>6
    FROM jsonb_array_elements(page->'payers') WITH ORDINALITY x(p, n) ORDER BY 1 ON CONFLICT DO NOTHING;
  END IF;
  IF (SELECT count(*) FROM jobs WHERE id = ANY (job_ids)) < cardinality(job_ids) THEN
    INSERT INTO jobs SELECT job_ids[n], (j->>0)::integer, j->>1, j->>2, j->>3
    FROM jsonb_array_elements(page->'jobs') WITH ORDINALITY x(j, n) ORDER BY 1 ON CONFLICT DO NOTHING;
  END IF;

  FOR month IN SELECT DISTINCT date_trunc('month', s) FROM unnest(starts) s
    WHERE s >= '2020-01-01' AND s < '2100-01-01' AND to_regclass(to_char(s, '"usage_"YYYY_MM')) IS NULL
  LOOP
    PERFORM add_month(month);
    -- A month that an admin has dropped lives on in `days`, and must not be added again.
    IF to_regclass(to_char(month, '"usage_"YYYY_MM')) IS NULL THEN
      starts := ARRAY(SELECT s FROM unnest(starts) s WHERE date_trunc('month', s) <> month);
    END IF;
  END LOOP;

  WITH fresh AS (
    SELECT to_timestamp(start_unix_s) AS start, owner::bigint << 32 | slot AS device, p.*
    FROM unnest(parts) p
    WHERE to_timestamp(start_unix_s) = ANY (starts) AND start_unix_s % 900 = 0 AND slot >> 32 = 0
      AND slot = ANY (ARRAY(SELECT slot FROM unnest(sent)))
      AND seconds IN (900, 3600, 86400) AND least(time_us, energy_uj, held_us, held_share_us,
        memory_mib_s, unheld_time_us, peak_memory_bytes, first_unix_s, last_unix_s) >= 0),
  taken AS (
    SELECT start, device FROM (
      SELECT start, device, time_us, energy_uj, held_us, true AS is_fresh FROM fresh UNION ALL
      SELECT start, device, -time_us, -energy_uj, -held_us, false FROM usage
      WHERE start = ANY (starts) AND device >= owner::bigint << 32 AND device < (owner + 1::bigint) << 32
    ) growth GROUP BY start, device
    HAVING bool_or(is_fresh) AND least(sum(time_us), sum(energy_uj), sum(held_us)) >= 0
      AND (NOT extract(epoch FROM start)::bigint <@ me.closed OR sum(time_us + energy_uj + held_us) = 0)),
  gone AS (
    DELETE FROM usage
    WHERE start = ANY (starts) AND device >= owner::bigint << 32 AND device < (owner + 1::bigint) << 32
      AND ((start, device) IN (SELECT * FROM taken)) IS TRUE
    RETURNING -1 AS sign, *),
  added AS (
    INSERT INTO usage
    SELECT start, device, payer_ids[payer], job_ids[job], time_us, energy_uj, held_us, held_share_us,
      memory_mib_s, unheld_time_us, peak_memory_bytes, first_unix_s, last_unix_s, seconds,
      time_basis, metered, unmetered, decode(minutes, 'hex')
    FROM fresh WHERE ((start, device) IN (SELECT * FROM taken)) IS TRUE
    RETURNING 1 AS sign, *)
  INSERT INTO days AS d
  SELECT date_trunc('day', start), device, payer, job, sum(sign * time_us), sum(sign * energy_uj),
    sum(sign * held_us), sum(sign * held_share_us), sum(sign * memory_mib_s),
    sum(sign * unheld_time_us), max(peak_memory_bytes), min(first_unix_s), max(last_unix_s),
    sum(sign), max(time_basis), bool_or(metered), bool_or(unmetered)
  FROM (TABLE gone UNION ALL TABLE added) change GROUP BY 1, 2, 3, 4
  ON CONFLICT (start, device, payer, job) DO UPDATE SET
    time_us = d.time_us + excluded.time_us, energy_uj = d.energy_uj + excluded.energy_uj,
    held_us = d.held_us + excluded.held_us, held_share_us = d.held_share_us + excluded.held_share_us,
    memory_mib_s = d.memory_mib_s + excluded.memory_mib_s,
    unheld_time_us = d.unheld_time_us + excluded.unheld_time_us,
    peak_memory_bytes = greatest(d.peak_memory_bytes, excluded.peak_memory_bytes),
    first_unix_s = least(d.first_unix_s, excluded.first_unix_s),
    last_unix_s = greatest(d.last_unix_s, excluded.last_unix_s), parts = d.parts + excluded.parts,
    time_basis = greatest(d.time_basis, excluded.time_basis),
    metered = d.metered OR excluded.metered, unmetered = d.unmetered OR excluded.unmetered;
  RETURN me.heard_unix_us;
END $$;

CREATE VIEW host_status AS
SELECT name AS host, uuid, role, cardinality(devices) AS devices,
  to_timestamp(complete_unix_s) AS complete_until,
  to_timestamp(heard_unix_us / 1e6) AS heard_at, retired
FROM hosts;

CREATE VIEW devices AS
SELECT h.id::bigint << 32 | slot AS id, h.name AS host, d.name AS device, model, memory_bytes,
  slot >> 31 = 0 AS simulated
FROM hosts h, unnest(h.devices) d;

CREATE VIEW quarterly AS
SELECT start, seconds, host, d.device, model, p.uid, user_name, user_group, account, namespace, cluster,
  nullif(j.job, '') AS job, job_id, j.name AS job_name, time_us,
  CASE WHEN metered THEN energy_uj END AS energy_uj, held_us, held_share_us, memory_mib_s,
  peak_memory_bytes, simulated
FROM usage u JOIN devices d ON d.id = u.device JOIN payers p ON p.id = u.payer
LEFT JOIN jobs j ON j.id = u.job
WHERE simulated = (SELECT bool_and(simulated) FROM devices);

CREATE VIEW daily AS
SELECT start AS day, host, d.device, model, p.uid, user_name, user_group, account, namespace, cluster,
  nullif(j.job, '') AS job, job_id, j.name AS job_name, time_us,
  CASE WHEN metered THEN energy_uj END AS energy_uj, held_us, held_share_us, memory_mib_s,
  peak_memory_bytes, simulated
FROM days u JOIN devices d ON d.id = u.device JOIN payers p ON p.id = u.payer
LEFT JOIN jobs j ON j.id = u.job
WHERE parts > 0 AND simulated = (SELECT bool_and(simulated) FROM devices);
