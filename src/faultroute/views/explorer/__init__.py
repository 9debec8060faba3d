"""A local page on which to fail links and nodes and watch routers cope. The page draws; this package computes."""
