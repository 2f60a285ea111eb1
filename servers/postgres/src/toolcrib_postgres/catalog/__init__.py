"""Schema introspection through the system catalogs."""
