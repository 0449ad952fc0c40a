"""The cases that make_op_fixtures.py records, a module to a family of ops."""
