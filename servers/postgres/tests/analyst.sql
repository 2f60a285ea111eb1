-- Fifty analytical queries on Pagila, the sample DVD shop, separated by blank lines.

SELECT date_trunc('month', payment_date) AS month, sum(amount) FROM payment GROUP BY 1 ORDER BY 1;

SELECT percentile_cont(ARRAY[0.25, 0.5, 0.75]) WITHIN GROUP (ORDER BY amount) FROM payment;

SELECT rating, mode() WITHIN GROUP (ORDER BY rental_rate) FROM film GROUP BY rating ORDER BY rating;

SELECT extract(hour FROM rental_date AT TIME ZONE 'America/Chicago') AS hour, count(*) FROM rental GROUP BY 1 ORDER BY 1;

SELECT generate_series(date '2022-01-01', date '2022-03-01', interval '1 month')::date AS month;

SELECT title FROM film WHERE description LIKE '%!%%' ESCAPE '!' OR title ILIKE 'zoo%' ORDER BY 1;

SELECT title FROM film WHERE title SIMILAR TO '(ACE|AIR)%' ORDER BY 1;

SELECT * FROM crosstab($$SELECT rating::text, rental_rate, count(*) FROM film GROUP BY 1, 2 ORDER BY 1, 2$$, $$SELECT DISTINCT rental_rate FROM film ORDER BY 1$$) t(rating text, cheap bigint, middling bigint, dear bigint);

SELECT * FROM crosstab('SELECT store_id, active, count(*) FROM customer GROUP BY 1, 2 ORDER BY 1, 2') t(store int, inactive bigint, active bigint);

SELECT round(corr(length, rental_rate)::numeric, 6), round(regr_slope(replacement_cost, length)::numeric, 6) FROM film;

SELECT date_bin('14 days', rental_date, '2022-01-03') AS fortnight, count(*) FROM rental GROUP BY 1 ORDER BY 1;

SELECT count(*) FROM rental WHERE (rental_date, return_date) OVERLAPS (timestamptz '2022-07-01', interval '7 days');

SELECT * FROM film_in_stock(1, 1) ORDER BY 1;

SELECT count(*) FROM film_not_in_stock(2, 2);

SELECT inventory_id, inventory_in_stock(inventory_id), inventory_held_by_customer(inventory_id) FROM inventory WHERE inventory_id < 10 ORDER BY 1;

SELECT last_day(timestamptz '2022-02-10');

SELECT film_id, group_concat(actor_id::text ORDER BY actor_id) FROM film_actor WHERE film_id < 4 GROUP BY 1 ORDER BY 1;

SELECT * FROM sales_by_film_category ORDER BY category;

SELECT actor_id, length(film_info) FROM actor_info WHERE actor_id < 3 ORDER BY 1;

SELECT fid, title, category FROM nicer_but_slower_film_list WHERE fid < 5 ORDER BY 1, 3;

SELECT title, length FROM film ORDER BY length DESC FETCH FIRST 1 ROW WITH TIES;

SELECT DISTINCT ON (customer_id) customer_id, rental_date FROM rental WHERE customer_id < 20 ORDER BY customer_id, rental_date DESC;

SELECT store_id, active, count(*), grouping(store_id, active) FROM customer GROUP BY CUBE (store_id, active) ORDER BY 1, 2;

SELECT day, sum(total) OVER (ORDER BY day RANGE BETWEEN interval '6 days' PRECEDING AND CURRENT ROW) FROM (SELECT payment_date::date AS day, sum(amount) AS total FROM payment GROUP BY 1) daily ORDER BY day LIMIT 20;

WITH spending AS (SELECT customer_id, sum(amount) AS total FROM payment GROUP BY 1) SELECT decile, round(avg(total), 2) FROM (SELECT total, ntile(10) OVER (ORDER BY total) AS decile FROM spending) q GROUP BY 1 ORDER BY 1;

WITH RECURSIVE costars(actor_id, steps) AS (VALUES (1, 0) UNION SELECT b.actor_id, steps + 1 FROM costars JOIN film_actor a USING (actor_id) JOIN film_actor b USING (film_id) WHERE steps < 1) SELECT steps, count(*) FROM costars GROUP BY 1 ORDER BY 1;

SELECT c.customer_id, latest.amount FROM customer c, LATERAL (SELECT amount FROM payment p WHERE p.customer_id = c.customer_id ORDER BY payment_date DESC LIMIT 1) latest WHERE c.customer_id < 5 ORDER BY 1;

SELECT count(*) FILTER (WHERE return_date IS NULL) AS still_out, count(*) AS rentals FROM rental;

SELECT title, ts_rank(fulltext, q) FROM film, websearch_to_tsquery('english', 'shark crocodile') q WHERE fulltext @@ q ORDER BY 1;

SELECT word, ndoc FROM ts_stat('SELECT fulltext FROM film') ORDER BY ndoc DESC, word LIMIT 5;

SELECT feature, count(*) FROM film, unnest(special_features) feature GROUP BY 1 ORDER BY 1;

SELECT jsonb_pretty(jsonb_object_agg(name, category_id)) FROM category;

SELECT jsonb_path_query(to_jsonb(f), '$.special_features[*]') FROM film f WHERE film_id = 1;

SELECT width_bucket(length, 40, 200, 8), count(*) FROM film GROUP BY 1 ORDER BY 1;

SELECT to_char(sum(amount), 'FM999,999.00'), to_char(max(payment_date), 'Dy DD Mon YYYY') FROM payment;

SELECT justify_interval(avg(return_date - rental_date)), max(age(return_date, rental_date)) FROM rental;

SELECT count(*) FROM rental WHERE tstzrange(rental_date, return_date) @> timestamptz '2022-08-01';

SELECT count(*) FROM (SELECT * FROM film ORDER BY random() LIMIT 10) sample;

SELECT count(*) FROM rental TABLESAMPLE bernoulli (10) REPEATABLE (7);

SELECT film_id FROM film EXCEPT SELECT film_id FROM inventory ORDER BY 1;

SELECT split_part(email, '@', 2), count(*), min(regexp_replace(email, '^(.).*@', '\1***@')) FROM customer GROUP BY 1;

SELECT country, string_agg(city, ', ' ORDER BY city COLLATE "C") FROM city JOIN country USING (country_id) WHERE country LIKE 'A%' GROUP BY 1 ORDER BY 1;

SELECT a.last_update, c.last_update FROM actor a, category c WHERE actor_id = 1 AND category_id = 1;

SELECT 'update' AS "delete", $$; DROP TABLE film; --$$ AS comment /* insert */ -- truncate

SELECT xmlelement(name film, xmlattributes(film_id AS id), title) FROM film WHERE film_id = 1;

SELECT relname, pg_size_pretty(pg_indexes_size(oid)), obj_description(oid) FROM pg_class WHERE relname IN ('film', 'rental') ORDER BY 1;

SELECT column_name, data_type FROM information_schema.columns WHERE table_name = 'rental' ORDER BY ordinal_position;

SELECT attname, n_distinct, most_common_vals FROM pg_stats WHERE tablename = 'film' AND attname = 'rating';

SELECT pg_is_in_recovery(), now() - pg_last_xact_replay_timestamp() AS lag;

EXPLAIN (ANALYZE, COSTS off, TIMING off, SUMMARY off, BUFFERS off) SELECT count(*) FROM language;
