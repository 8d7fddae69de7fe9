"""Pictures as text: SVG, HTML and dot."""
