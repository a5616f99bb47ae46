"""A table as a value, and its formats: text, Markdown, LaTeX, CSV, JSON and HTML."""
