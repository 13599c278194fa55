site_name: wmjax
site_description: Speech enhancement in JAX that never trains on recorded noise
# Plain file names, so that the built site also opens from a folder.
use_directory_urls: false
hooks: [scripts/manual_links.py]
watch: [wmjax]

theme:
  name: material
  font: false
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

# Under --strict, each of these warnings fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            docstring_section_style: list
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_symbol_type_heading: true

nav:
  - Home: index.md
  - Guides:
      - Enhancing:
          - Files and folders: usage.md
          - Live streams and speech segments: live.md
          - One voice: voice.md
          - Python: api.md
          - Exporting to ONNX: export.md
      - Research:
          - Scoring: scoring.md
          - Training: training.md
          - Building a corpus: corpus.md
          - Seeing and hearing a match: match.md
          - The speech mask: mask.md
          - Running experiments: experiments.md
          - Extending wmjax: extending.md
  - Reference:
      - How it works:
          - Methods: methods.md
          - The search: search.md
          - Baselines: baselines.md
          - Architecture: architecture.md
      - Measurements:
          - Results: results.md
          - Model card: model-card.md
          - Performance: performance.md
          - Reproducing the papers: reproduction.md
      - Files and settings:
          - Training options: training-reference.md
          - File formats: formats.md
  - API reference:
      - reference/enhancing.md
      - reference/methods.md
      - reference/matching.md
      - reference/corpus.md
      - reference/mask.md
      - reference/network.md
      - reference/training.md
      - reference/metrics.md
      - reference/signal.md
      - reference/files.md
  - Examples:
      - Fine-tuning through denoise: repository/examples/fine_tune.py.md
      - Wide matching, as a notebook: repository/examples/wide_matching.ipynb.md
      - A filter on the exported model: repository/examples/onnx_filter.py.md
  - Project:
      - Overview: repository/README.md
      - Changelog: repository/CHANGELOG.md
      - Contributing: repository/CONTRIBUTING.md
      - Credits: repository/NOTICE.md
