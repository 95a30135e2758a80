"""Showing profiles, graphs and targets: as pages that work offline, and in a notebook.

`data` turns a profile into what a page needs, and `pages` puts that into one file with the HTML, CSS and
scripts in `assets`. A notebook runs no scripts, so `notebook` and `die` write plain HTML and SVG.
"""
