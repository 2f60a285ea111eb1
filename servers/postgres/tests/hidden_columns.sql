-- The role `granted` has column privileges that equal --deny 'person.email,*.ssn,visit.note'.
CREATE EXTENSION tablefunc;
CREATE EXTENSION pg_stat_statements;
CREATE TABLE person (dropped int, id int PRIMARY KEY, email text UNIQUE CHECK (email <> ''),
    name text, ssn text, person int);
ALTER TABLE person DROP dropped;
CREATE TABLE staff (salary int) INHERITS (person);
CREATE TABLE purchase (id int, person_id int REFERENCES person, email text, total int);
CREATE TABLE visit (day int, note text, minutes int) PARTITION BY RANGE (day);
CREATE TABLE visit_early (minutes int, note text, day int);
ALTER TABLE visit ATTACH PARTITION visit_early FOR VALUES FROM (0) TO (100);
CREATE TABLE card (id int, ssn text, last_digits text GENERATED ALWAYS AS (right(ssn, 12)) STORED);
CREATE TABLE region (ssn text) PARTITION BY LIST (ssn);
CREATE TABLE region_one PARTITION OF region FOR VALUES IN ('classified');
CREATE TABLE login (address text REFERENCES person (email));
INSERT INTO person SELECT n, 'classified' || n, 'name' || n, 'classified', n
FROM generate_series(1, 50) n;
INSERT INTO staff VALUES (51, 'classified', 'name', 'classified', 0, 1);
INSERT INTO purchase SELECT n, n, 'public', n FROM generate_series(1, 5) n;
INSERT INTO visit SELECT n, 'classified', n FROM generate_series(1, 50) n;
INSERT INTO card SELECT n, 'classified' FROM generate_series(1, 50) n;
CREATE INDEX person_upper ON person (upper(email));
CREATE STATISTICS person_statistics (mcv) ON ssn, name, (lower(ssn)) FROM person;

CREATE VIEW names AS SELECT id, name FROM person;
CREATE VIEW counts AS SELECT count(*) FROM person JOIN purchase USING (id);
CREATE VIEW over_names AS SELECT n FROM names n;
CREATE VIEW contacts AS SELECT id, email AS contact FROM person;
CREATE VIEW over_contacts AS SELECT id FROM contacts;
CREATE VIEW filtered AS SELECT id FROM person WHERE ssn > 'c';
CREATE VIEW documents AS SELECT to_jsonb(p) AS document FROM person p;

CREATE FUNCTION sql_name(int) RETURNS text LANGUAGE sql AS 'SELECT name FROM person WHERE id = $1';
CREATE FUNCTION sql_contact() RETURNS text LANGUAGE sql AS 'SELECT max(email) FROM public.person';
CREATE FUNCTION sql_rows() RETURNS SETOF person LANGUAGE sql AS 'TABLE person';
CREATE FUNCTION atomic_name() RETURNS text RETURN (SELECT max(name) FROM person);
CREATE FUNCTION atomic_contact() RETURNS text RETURN (SELECT max(email) FROM person);
CREATE FUNCTION describe_row(person) RETURNS text LANGUAGE sql AS 'SELECT $1::text';
CREATE FUNCTION default_contact(value text DEFAULT sql_contact()) RETURNS text RETURN value;
CREATE OPERATOR @@@ (RIGHTARG = person, FUNCTION = describe_row);
CREATE VIEW through_function AS SELECT sql_contact();
CREATE MATERIALIZED VIEW stored_names AS SELECT name, pg_try_advisory_lock(1) FROM person;
CREATE MATERIALIZED VIEW stored_contacts AS SELECT contact FROM contacts;
CREATE MATERIALIZED VIEW stored_documents AS SELECT p::text FROM person p;
CREATE MATERIALIZED VIEW stored_calls AS SELECT sql_contact() FROM generate_series(1, 9);
CREATE INDEX stored_calls_upper ON stored_calls (upper(sql_contact));

GRANT SELECT (id, name, person, tableoid, ctid) ON person TO granted;
GRANT SELECT (id, name, person, salary) ON staff TO granted;
GRANT SELECT (day, minutes) ON visit, visit_early TO granted;
GRANT SELECT ON purchase TO granted;
-- A view reads with its owner's privileges.
SELECT format('ALTER VIEW %s OWNER TO granted', viewname) FROM pg_views
WHERE schemaname = 'public' AND viewname !~ '^pg_' \gexec
ANALYZE person, staff, visit, card, stored_contacts, stored_documents, stored_calls;
