"""Makes networks fast. It knows arrays, not files."""
