"""A hook for MkDocs, which gives the site the repository's own layout.

The README becomes the home page, the other pages stay under docs/, and each source file that a page links to
is copied to its own path. So the same relative links work in a clone and on the site.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parent.parent


def linked_files(page: str) -> set[str]:
    """The repository's files that `page` links to. MkDocs itself reports a link to anything else."""
    targets = re.findall(r"\]\(([^)#:\s]+)[)#]", (ROOT / page).read_text(encoding="utf-8"))
    paths = {posixpath.normpath(posixpath.join(posixpath.dirname(page), target)) for target in targets}
    return {path for path in paths if not path.startswith(("..", "/")) and (ROOT / path).is_file()}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    theme = [file for file in files if file.src_dir != config.docs_dir]
    pages = {"README.md", *(f"docs/{file.src_uri}" for file in files.documentation_pages())}
    paths = sorted(pages.union(*map(linked_files, pages)))
    return Files(
        [*theme, *(File(path, str(ROOT), config.site_dir, config.use_directory_urls) for path in paths)]
    )
