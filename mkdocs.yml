site_name: hf_lm_course
site_dir: build/site
use_directory_urls: false  # so that it opens from the disk too
hooks: [docs/site_pages.py]
extra_css: [site.css]
exclude_docs: |
  *.py
  __pycache__/
not_in_nav: textbook/*
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [navigation.footer, content.code.copy]
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - Home: index.md
  - Course:
      - course/README.md
      - course/teaching.md
      - textbook.md
  - Guides: [own-text.md, cli.md, python.md, training.md, parts.md, translation.md, applications.md, demo.md, hub.md]
  - Whole jobs: [psycholinguistics.md, experiments.md, engineering.md, other-tools.md]
  - Reference: [api.md, models.md, formats.md, files.md, gpus.md, platforms.md, architecture.md, CHANGELOG.md]
  - Figures: [results.md, benchmarks.md]
