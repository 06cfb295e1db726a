"""Arrays in, estimates out. Nothing here knows of tables, metrics or judges."""
