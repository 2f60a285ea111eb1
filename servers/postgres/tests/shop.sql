-- A small shop, with every object that the tests inspect or that validation must reject.
CREATE EXTENSION tablefunc;
CREATE EXTENSION dblink;
CREATE EXTENSION file_fdw;
CREATE EXTENSION pg_surgery;
CREATE EXTENSION pageinspect;
CREATE EXTENSION pg_stat_statements;
CREATE EXTENSION citext;
CREATE EXTENSION hstore;
CREATE EXTENSION pgcrypto;

CREATE TYPE status AS ENUM ('new', 'paid', 'won''t pay');
CREATE TABLE customers (
    id serial PRIMARY KEY,
    email citext NOT NULL UNIQUE,
    name text,
    archive boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE customers IS 'People who have ordered';
COMMENT ON COLUMN customers.name IS 'As on the invoice';
CREATE TABLE orders (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    customer_id int NOT NULL REFERENCES customers ON DELETE CASCADE,
    status status NOT NULL DEFAULT 'new',
    total numeric(10, 2) CHECK (total >= 0)
);
CREATE INDEX orders_unpaid ON orders (id) WHERE status <> 'paid';
CREATE TABLE events (at date NOT NULL, order_id int REFERENCES orders) PARTITION BY RANGE (at);
CREATE TABLE events_2025 PARTITION OF events FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');
CREATE TABLE events_2026 PARTITION OF events FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');
CREATE TABLE "Order Notes" ("Note" text);
CREATE TABLE log (line text);
CREATE INDEX log_brin ON log USING brin (line);
INSERT INTO log VALUES ('first');
INSERT INTO customers (email, name)
SELECT 'buyer' || n || '@example.com', 'Buyer ' || n FROM generate_series(1, 500) n;
INSERT INTO orders (customer_id, status, total)
SELECT n % 500 + 1, 'paid', n % 97 FROM generate_series(1, 20000) n;
INSERT INTO events SELECT date '2025-12-01' + n % 60, n FROM generate_series(1, 300) n;
CREATE VIEW revenue AS SELECT customer_id, sum(total) FROM orders GROUP BY 1;
CREATE MATERIALIZED VIEW best AS SELECT * FROM revenue ORDER BY 2 DESC, 1 LIMIT 5;

CREATE SCHEMA hr;
CREATE TABLE hr.salaries (person text, amount int, customer_id int REFERENCES customers);
INSERT INTO hr.salaries SELECT 'classified', 7777, 1 FROM generate_series(1, 50);
CREATE INDEX salaries_by_person ON hr.salaries (upper(person));
CREATE STATISTICS hr.together (mcv) ON person, amount FROM hr.salaries;
CREATE VIEW payroll AS SELECT * FROM hr.salaries;
CREATE MATERIALIZED VIEW payroll_copy AS SELECT * FROM payroll;
CREATE FUNCTION top_earner() RETURNS text LANGUAGE sql AS 'SELECT max(person) FROM hr.salaries';
CREATE FUNCTION any_earner() RETURNS text LANGUAGE plpgsql SET search_path = hr
    AS 'BEGIN RETURN (SELECT max(person) FROM generate_series(1, 1) g, salaries); END';
CREATE VIEW earner AS SELECT top_earner();

CREATE TABLE tickets (owner name, body text);
INSERT INTO tickets VALUES ('reader', 'mine'), ('writer', 'theirs');
CREATE FUNCTION is_staffed() RETURNS boolean LANGUAGE sql SECURITY DEFINER
    AS 'SELECT count(*) > 0 FROM hr.salaries';
ALTER TABLE tickets ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON tickets USING (owner = current_user AND is_staffed());

-- Read-only, though VOLATILE by default.
CREATE FUNCTION spent(who int) RETURNS numeric LANGUAGE sql
    AS 'SELECT sum(total) FROM orders WHERE customer_id = who';
CREATE FUNCTION doubled(n int) RETURNS int LANGUAGE sql RETURN n * 2;
CREATE FUNCTION factorial_of(n int) RETURNS int LANGUAGE plpgsql
    AS 'BEGIN RETURN CASE WHEN n < 2 THEN 1 ELSE n * factorial_of(n - 1) END; END';
CREATE FUNCTION busy(VARIADIC statuses status[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
#variable_conflict use_variable
<<outer_block>>
DECLARE
    comment text := 'update; delete';  -- a variable may have a command's name
    lock int = 0;
    one orders%ROWTYPE;
    each_status status;
    some_rows CURSOR (n int) FOR SELECT * FROM orders ORDER BY id LIMIT n;
BEGIN
    lock := CASE WHEN lock > 0 THEN lock ELSE 1 END;
    FOREACH each_status IN ARRAY statuses LOOP
        CONTINUE WHEN false;
    END LOOP;
    FOR r IN some_rows(2) LOOP
        one.total := r.total;
        IF (CASE WHEN lock = 1 THEN true END) THEN RETURN NEXT comment;
        ELSIF lock = 2 THEN NULL;
        ELSE RAISE NOTICE 'copy %', lock;
        END IF;
    END LOOP;
    CASE lock WHEN 1, 2 THEN PERFORM 1; ELSE NULL; END CASE;
    RETURN QUERY SELECT name FROM customers WHERE id = 1;
EXCEPTION WHEN division_by_zero THEN RETURN;
END outer_block $$;
CREATE FUNCTION joined(text, text) RETURNS text LANGUAGE sql AS $$SELECT concat_ws('+', $1, $2)$$;
CREATE AGGREGATE all_joined(text) (SFUNC = joined, STYPE = text);
CREATE VIEW pivot AS SELECT * FROM crosstab('VALUES (1, 1, 5), (1, 2, 6)') t(k int, a int, b int);
CREATE FUNCTION pivoted() RETURNS int LANGUAGE plpgsql
    AS $$BEGIN RETURN (SELECT a FROM crosstab('VALUES (1, 1, 5)') t(k int, a int)); END$$;
CREATE VIEW widths AS SELECT tablename, attname, avg_width FROM pg_stats;

-- Unsafe objects. Each takes an advisory lock or reads a file by a different route.
CREATE FUNCTION try_lock(int) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT pg_try_advisory_lock(1)';
CREATE FUNCTION locking_atomic() RETURNS boolean LANGUAGE sql BEGIN ATOMIC SELECT try_lock(1); END;
CREATE FUNCTION locking_default(a boolean DEFAULT try_lock(1)) RETURNS boolean LANGUAGE sql AS 'SELECT a';
CREATE FUNCTION locking_declare() RETURNS int LANGUAGE plpgsql
    AS 'DECLARE a boolean := "try_lock"(1); BEGIN RETURN 1; END';
CREATE FUNCTION locking_pair(int, int) RETURNS int LANGUAGE sql AS 'SELECT try_lock(1)::int';
CREATE AGGREGATE locking_sum(int) (SFUNC = locking_pair, STYPE = int);
CREATE OPERATOR ### (LEFTARG = int, RIGHTARG = int, FUNCTION = locking_pair);
CREATE DOMAIN locking_int AS int CHECK (try_lock(VALUE));
CREATE TYPE locking_box AS (items locking_int[]);
CREATE VIEW locking_view AS SELECT pg_try_advisory_lock(1);
CREATE VIEW over_locking_view AS SELECT * FROM locking_view;
CREATE VIEW locking_pivot AS SELECT * FROM crosstab('SELECT 1, 1, try_lock(1)') t(k int, a boolean);
CREATE VIEW hashes AS SELECT rolpassword FROM pg_authid;
CREATE VIEW samples AS SELECT histogram_bounds::text FROM pg_stats;
CREATE TABLE locking_rows AS SELECT 1 AS n;
ALTER TABLE locking_rows ENABLE ROW LEVEL SECURITY;
CREATE POLICY try_lock ON locking_rows USING (try_lock(n));
CREATE FUNCTION peek() RETURNS text LANGUAGE sql SECURITY DEFINER
    AS $$SELECT pg_read_file('PG_VERSION')$$;
CREATE FUNCTION renamed(text) RETURNS text LANGUAGE internal STABLE AS 'pg_read_file_all';
CREATE FUNCTION own_pivot(text) RETURNS TABLE (k int, a boolean) LANGUAGE c STABLE STRICT
    AS '$libdir/tablefunc', 'crosstab';
CREATE FUNCTION run(text) RETURNS void LANGUAGE plpgsql AS 'BEGIN EXECUTE $1; END';
CREATE FUNCTION rows_of(text) RETURNS SETOF int LANGUAGE plpgsql
    AS 'BEGIN RETURN QUERY EXECUTE $1; END';
CREATE FUNCTION dump() RETURNS void LANGUAGE plpgsql
    AS $$BEGIN IF true THEN COPY log TO PROGRAM 'cat > dumped'; END IF; END$$;
CREATE FUNCTION archive(int) RETURNS void LANGUAGE sql AS $$INSERT INTO log VALUES ('archived')$$;
CREATE FUNCTION spent(who date) RETURNS boolean LANGUAGE sql AS 'SELECT try_lock(1)';
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE TABLE mixed (line text) PARTITION BY LIST (line);
CREATE FOREIGN TABLE version_file PARTITION OF mixed DEFAULT
    SERVER files OPTIONS (filename 'PG_VERSION');

GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader;
GRANT ALL ON ALL TABLES IN SCHEMA public TO writer;
GRANT CREATE ON SCHEMA public TO writer;
GRANT SELECT (id, name) ON customers TO clerk;
ANALYZE customers, orders, events, best, hr.salaries, payroll_copy, pg_authid;
