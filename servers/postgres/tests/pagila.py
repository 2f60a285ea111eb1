"""Pagila, the sample DVD shop by Devrim Gündüz and others, and analytical queries on it."""

from pathlib import Path

QUESTIONS = Path(__file__).with_name("analyst.sql").read_text("utf-8").strip().split("\n\n")[1:]


def load_pagila(cluster, schema, data):
    return cluster.create("pagila", schema, data, "CREATE EXTENSION tablefunc; ANALYZE;")
