site_name: crowdsift
site_description: Quality control of crowd-labelled text
# The built site then also opens from disk, without a server.
use_directory_urls: false

theme:
  name: material
  # System fonts, so that a page loads nothing from another site.
  font: false
  features: [navigation.sections, navigation.footer]
extra_css: [site.css]

nav:
  - Home: index.md
  - Aggregation:
      - Free text: aggregation.md
      - Labels: labels.md
      - Ratings, spans and rankings: kinds.md
      - Leaderboards: leaderboards.md
      - Forms: forms.md
      - Daily batches: batches.md
      - Methods for free text: methods.md
      - Embeddings: embeddings.md
  - Audits:
      - Auditing: audit.md
      - Walkthrough: audit-walkthrough.md
  - Your data:
      - Files: files.md
      - Platforms: platforms.md
      - Data larger than memory: scale.md
      - Object storage: object-storage.md
  - Other libraries:
      - Migration: migration.md
      - Differences: differences.md
  - Reference:
      - Commands: commands.md
      - reference/aggregation.md
      - reference/labels.md
      - reference/kinds.md
      - reference/audit.md
      - reference/files.md
      - reference/compat.md
      - Performance: performance.md
      - Limits: limits.md
      - Changelog: CHANGELOG.md
  - The project:
      - Contributing: CONTRIBUTING.md
      - Development: development.md
      - Architecture: architecture.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

hooks: [scripts/site_pages.py]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - sane_lists # Keeps the numbers of a list that examples interrupt.
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          # The source is read and never imported, so the Rust core need not be compiled.
          paths: [python]
          options:
            allow_inspection: false
            extensions: [scripts/site_docstrings.py]
            # The estimators also have methods that only the pipeline calls. These are for users.
            filters: ["^(fit|fit_predict.*|partial_fit|predict.*|(save|load)_model|alignment|report|encode)$"]
            inherited_members: true
            merge_init_into_class: true
            heading_level: 3
            show_root_heading: true
            show_bases: false
            show_source: false
            separate_signature: true
            docstring_section_style: list
            # One entry may describe several arguments, as in "low, high: ...".
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
