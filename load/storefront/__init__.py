"""The measurements of load/pages."""
