"""The parts of load/wide. Each yields the rows of a Markdown table, its heading first."""
