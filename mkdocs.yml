site_name: ipupy
site_description: An open simulator of the Graphcore IPU
hooks: [tools/site_layout.py]
watch: [README.md]
use_directory_urls: false

# Each of these warnings fails the build.
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

plugins:
  - search:
      # Splitting at dots and underscores lets "tile mapping" find `Graph.set_tile_mapping`.
      separator: '[\s\-._(),:`]+'

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

nav:
  - Home: README.md
  - Tutorial: docs/tutorial.md
  - docs/examples.md
  - Existing code:
      - docs/simulate.md
      - docs/onnx.md
      - docs/cpp.md
      - docs/cpp-options.md
      - docs/poplar.md
  - The graph API:
      - docs/graphs.md
      - docs/vertices.md
      - docs/programs.md
      - docs/operations.md
      - docs/networks.md
      - docs/numerics.md
      - docs/codelets.md
      - docs/codelet-headers.md
      - docs/streams.md
      - docs/devices.md
      - docs/multi-ipu.md
      - docs/collectives.md
      - docs/rust.md
  - Understanding a run:
      - docs/profiling.md
      - docs/debugging.md
      - docs/machine.md
      - The costs of operations: docs/operation-costs.md
      - docs/validation.md
  - Reference:
      - API reference: docs/api.md
      - docs/commands.md
      - docs/errors.md
      - docs/glossary.md
      - CHANGELOG.md
  - The simulator itself:
      - docs/performance.md
      - docs/architecture.md
