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
  - Train: [own-text.md, translation.md, post-training.md]
  - Compare: [comparing.md, experiments.md, limits.md, parts.md]
  - Apply: [annotating.md, applications.md, psycholinguistics.md, engineering.md, other-tools.md]
  - Publish: [hub.md, demo.md]
  - Course:
      - course/README.md
      - course/teaching.md
      - textbook.md
  - Reference: [cli.md, python.md, api.md, models.md, training.md, formats.md, files.md, gpus.md, platforms.md]
  - Figures: [results.md, benchmarks.md]
  - Code: [architecture.md, CHANGELOG.md]
