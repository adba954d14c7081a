site_name: fastrel
site_description: Find the groups and the missing links in a network
use_directory_urls: false # so that the site opens from a folder, without a server
theme:
  name: readthedocs
  highlightjs: false # it would be fetched from the network
exclude_docs: "*.py"
validation:
  anchors: warn
  omitted_files: warn

nav:
  - index.md
  - Guides:
      - guides.md
      - statistics.md
      - scale.md
      - distributed.md
      - kernels.md
  - Methods:
      - darm.md
      - amortized.md
      - sbm.md
      - mixed-membership.md
      - links.md
      - speed.md
  - Look-up:
      - api.md
      - cli.md
      - inputs.md
      - results.md
      - pictures.md
      - saving.md
      - checkpoints.md
      - measures.md
      - reference.md

markdown_extensions:
  - pymdownx.superfences
  - tables

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false # reads the source, so that no build is needed
            inherited_members: true
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
            summary: false
            filters: ["!^_"]
